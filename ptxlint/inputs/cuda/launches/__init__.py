"""How a CUDA C++ file launches its kernels. A wrong fact is far worse than none, so whatever is in doubt is unknown.

The user's preprocessed code is indexed (`program`) and its host functions are run on constants (`interpreter`), and on
what the unknown sizes are multiples of (`residues`). The launches that this meets are tied to PTX entries (`entries`).
A number that is not known keeps how it was computed (`terms`), which gives the launch's `formulas`, and tells which
sizes are `unclamped`. Where a block shape rests on C++ that the interpreter does not follow, such as a struct or a
method, the host compiler can be asked as well (`host_compiler`).
"""
