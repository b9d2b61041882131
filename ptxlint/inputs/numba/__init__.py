"""Python files and programs -> one PTX module a Numba kernel. Numba itself is imported only by `worker`."""
