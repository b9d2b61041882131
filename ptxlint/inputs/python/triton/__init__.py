"""Triton kernels, compiled by the user's own Triton for no device.

sites       which `@triton.jit` functions are kernels
roles       what a kernel's body shows of each parameter
tuples      which parameters are tuples
launches    what the launches and the autotuner show of each argument
arguments   a type or a constant for each parameter, from a launch, an autotuner's configuration and those roles
coverage    which launches together reach all of the kernel
variants    compiles a kernel for each distinct set of those
sizes       the grid, the strides and the tensors' elements at a launch
widths      which offsets the kernel's source computes in 32 bits
offsets     gives `widths` the parameters of one launch
job         does all that in the worker
"""
