"""CUDA C++ in Python strings: CuPy, PyCUDA and torch's `load_inline`. None of them is imported.

sites    the calls that compile a string, and the strings that hold a kernel
job      in the worker: works out each site's text, options and launches, with `guesses`, `wrappers` and `launches`
loader   in ptxlint: completes the text (`dialects`), compiles it (`compiling`), and ties its lines to Python's
         (`lines`)
launched CuPy's generated kernels, for the very arguments of a launch under `ptxlint run`
pieces   which parts of kernels are in no text that was compiled
include  stand-ins for CuPy's and PyCUDA's headers
"""
