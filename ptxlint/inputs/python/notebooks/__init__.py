"""Jupyter notebooks. Their Python cells go to the other front ends as one file, and their CUDA C++ cells to nvcc."""
