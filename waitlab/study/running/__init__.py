"""Running a sweep: its grid, the work and its cache, and the study with its four tables."""
