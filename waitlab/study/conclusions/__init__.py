"""What is worked out from studies and kernels, each as a table: gains, tuning, hazards, builds, traces."""
