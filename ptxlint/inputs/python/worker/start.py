"""The worker's script: it confines itself, and serves the job that its arguments name.

Its Python need not have ptxlint, so ptxlint's folder is loaded under a name of its own, without its `__init__`.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_ptxlint_worker"


def _load(module: str) -> Any:
    spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [os.path.normpath(os.path.join(_HERE, "..", "..", ".."))]
    sys.modules.setdefault(_PACKAGE, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{_PACKAGE}.inputs.python.{module}")


if __name__ == "__main__":
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(_HERE)]
    confinement, job, *arguments = sys.argv[1:]
    tree = _load("confine.install").confine(**json.loads(confinement))
    _load("worker.serve").serve(lambda: _load(job).start(*arguments), tree)
