"""CUDA C++, compiled by nvcc with the flags of the user's own build."""
