"""Fuzzes one module of `targets`: any input may be refused, and none may be an internal error or hang.

pip install atheris
python -m tests.fuzz.text TARGET CORPUS_FOLDER -max_total_time=600 -timeout=20 -rss_limit_mb=4096

The target's seeds are written to the folder first. A target has `seeds()`, `mutated(text, random)`, and `check(text)`,
which may write to the working folder. `GUIDES` names the packages whose coverage guides the search.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path
from random import Random

import atheris

GUIDES = {
    "kernels": ["ptxlint.analysis.cases", "ptxlint.analysis.searches", "ptxlint.analysis.cost"],
    "notebooks": ["ptxlint.core.notebook", "ptxlint.inputs.python.notebooks", "ptxlint.inputs.cuda.embedded"],
    "strings": ["ptxlint.inputs.python.strings", "ptxlint.inputs.cuda.embedded"],
    "cuda_source": ["ptxlint.inputs.cuda.launches", "ptxlint.inputs.c.census", "ptxlint.source"],
    "settings": ["ptxlint.engine.config", "ptxlint.engine.check.launches"],
    "baselines": ["ptxlint.engine.triage"],
}


def instrumented(name):
    """`instrument_imports` tells only top-level packages apart, and all of ptxlint would run several times slower."""
    target = importlib.import_module(f"tests.fuzz.targets.{name}")
    for seed in target.seeds()[:20]:
        target.check(seed)
    modules = [module for key, module in sys.modules.items() if key.startswith(tuple(GUIDES[name]))]
    for module in modules:
        for owner in [module, *(each for each in vars(module).values() if isinstance(each, type))]:
            for function in vars(owner).values():
                if getattr(getattr(function, "__code__", None), "co_filename", "") == module.__file__:
                    atheris.instrument_func(function)
    return target


def fuzz(name, corpus, options):
    corpus.mkdir(parents=True, exist_ok=True)
    target = instrumented(name)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_text(seed, encoding="utf-8")

    def mutate(data, most_bytes, seed):
        return target.mutated(data.decode(errors="replace"), Random(seed)).encode(errors="replace")[:most_bytes]

    def check(data):
        target.check(data.decode(errors="replace"))

    arguments = [sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", "-max_len=65536", *options]
    atheris.Setup(arguments, check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    folder = Path(sys.argv[2]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        fuzz(sys.argv[1], folder, sys.argv[3:])
