"""Triton kernels, compiled by the user's own Triton for no device.

sites       which `@triton.jit` functions are kernels
roles       what a kernel's body shows of each parameter
arguments   a type or a constant for each parameter, from a launch, an autotuner's configuration and those roles
job         compiles them in the worker
"""
