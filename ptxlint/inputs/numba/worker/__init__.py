"""The code that runs in the user's Python, beside their Numba.

That Python may be 3.10 and may lack ptxlint, so this package is loaded by its path under another name. It imports only
itself (relatively), the standard library, and NumPy and Numba once they are known to be there.

    serve       forks a clean process for each request        recorder    watches the launches of `ptxlint run`
    check       one file or function -> messages              backend     numba-cuda and numba-cuda-mlir
    sites       where a file makes kernels                    stand_ins   a device and its memory, on the host
    steps, scopes, modules                                    run only the statements that a name needs
    origins, launches, arguments, usage, guess                find a signature and a block shape, running nothing
"""
