"""Fuzzes the PTX reader and all behind it: any input may be refused, and none may be an internal error or hang.

pip install atheris
python -m tests.fuzz.ptx CORPUS_FOLDER -max_total_time=600 -timeout=20 -rss_limit_mb=4096

The CUDA samples' PTX is written to the folder first. Half of the mutations are of whole words and statements.
"""

import shutil
import sys
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["ptxlint"]):
    import ptxlint.engine.check.unit  # noqa: F401

from tests.fuzz.mutations import internal_errors, mutated


def check(data):
    assert not (errors := internal_errors(data)), errors


def mutate(data, most_bytes, seed):
    if seed % 2 or b"\n\tret" not in data:
        return atheris.Mutate(data, most_bytes)
    return mutated(data.decode("latin-1"), Random(seed)).encode("latin-1")[:most_bytes]


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for sample in Path(__file__).parents[2].glob("samples/*/*.cu.ptx"):
        shutil.copy(sample, corpus / f"{sample.parent.name}-{sample.name}")
    atheris.Setup(sys.argv, check, custom_mutator=mutate)
    atheris.Fuzz()
