"""Puts the stand-in device into each Python of a program under `ptxlint run`, which has this folder on PYTHONPATH.

That Python need not have ptxlint, or may have another version. So ptxlint's folder is loaded under a name of its own,
without its `__init__`, and what is imported from it uses only the standard library and relative imports.
"""

import importlib.machinery
import importlib.util
import json
import os
import site
import sys

_HERE = os.path.dirname(os.path.realpath(__file__))
_PACKAGE = "_ptxlint"


def _install(request: str) -> None:
    fields = json.loads(request)
    lender = fields.pop("lender")
    if lender and lender["borrower"] == sys.prefix:
        for folder in lender["folders"]:
            site.addsitedir(folder)
    spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [os.path.normpath(os.path.join(_HERE, "..", "..", ".."))]
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    options = importlib.import_module(f"{_PACKAGE}.runtime.python.device").Options(**fields)
    for front_end in ("numba", "cupy"):
        importlib.import_module(f"{_PACKAGE}.runtime.python.{front_end}").install(options)


sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != _HERE]
if "PTXLINT_RUN_OPTIONS" in os.environ and sys.version_info >= (3, 10):
    _install(os.environ["PTXLINT_RUN_OPTIONS"])
# This file hides the environment's own.
if (hidden := importlib.machinery.PathFinder.find_spec(__name__)) and hidden.loader:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
