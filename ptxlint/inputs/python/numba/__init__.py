"""Numba kernels -> one PTX module a kernel and signature.

in ptxlint      loader, program (`ptxlint run`), results
in the worker   job, check, variants, recorder, backend, stand_ins
in both         sites, messages, shipping (`ptxlint.check_kernel`)
"""
