"""Numba kernels -> one PTX module a kernel and signature.

in ptxlint      loader, results
in the worker   job, check, variants, backend, stand_ins
in both         sites, messages, shipping (`ptxlint.check_kernel`)
"""
