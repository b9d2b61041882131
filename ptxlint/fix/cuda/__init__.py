"""The fixers for CUDA C++, in a file of its own or in a Python string."""
