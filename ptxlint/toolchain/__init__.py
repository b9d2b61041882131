"""Finds and runs NVIDIA's tools and clang, and reads what ptxas made of a module."""
