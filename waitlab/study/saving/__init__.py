"""A study as a file, in each format that has been released."""
