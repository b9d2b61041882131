"""The on-demand Python evaluator. It needs only the standard library, and knows no GPU library.

source, steps   a file's syntax, and a body as steps that can be run one at a time
scopes          the value of a name in a module, a class body or one call of a function
calls           the calls that reach a function, each as a scope
instances       `self`, with no constructor run
modules         the user's own modules, imported without being run
origins         what an expression may stand for, with nothing run
watch           the files and variables that the evaluated code read
dump            a scope's steps as text
"""
