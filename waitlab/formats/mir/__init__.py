"""LLVM's machine IR as text."""
