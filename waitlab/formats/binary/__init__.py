"""Code objects, alone or bundled in a library."""
