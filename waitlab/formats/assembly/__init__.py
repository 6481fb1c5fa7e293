"""Assembly, as compilers and llvm-objdump print it and as people write it."""
