"""What `build_survey.py` needs: the pinned packages, and the kernels of those that are compilers."""
