"""What Triton and Warp share: a kernel is a decorated function, which the user's own copy of the package compiles."""
