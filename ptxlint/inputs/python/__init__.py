"""Kernels in Python files. Each folder imports only from those above it.

    evaluate/   gives the value of a name by running only the statements that it needs, or traces it without running
    worker/     runs a front end's job in the user's Python, one fork a file
    signature/  argument types and launches, from how a kernel is called and what it does with its arguments
    numba/      one folder a front end, as are strings/, triton/ and warp/
    loader      the table of front ends
    notebooks/  gives a notebook's Python to that table, and its CUDA C++ cells to nvcc

The user's Python may be 3.10 and may lack ptxlint, so the worker loads this package by its path under another name.
A module that runs there has relative imports only, and no `__init__.py` here imports anything.
"""
