"""A linter for NVIDIA GPU kernels that needs no GPU."""
