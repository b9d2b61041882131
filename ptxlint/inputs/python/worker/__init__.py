"""Runs a front end's job in the user's Python.

`interpreter`, `process` and `client` run in ptxlint; `serve` and `startup` run in the worker; `messages` in both.
"""
