"""Where a kernel, as it is written, contradicts its own guard.

symbols, conditions, trace   the polynomials, conditions, accesses and tests of the source
evaluation, walk             read a function's source into a trace
bounds                       which range a test claims for an index, and whether a path keeps to it
grounds, contradictions      the accesses that a test does not protect, and why it should
hosts                        what the launch's sizes add
unguarded                    which of those accesses were compiled, and how sure each is
"""
