"""Fuzzes the binary readers: any input may give Problems, and none may raise, hang or use much memory.

pip install atheris
python -m tests.fuzz.binaries CORPUS_FOLDER -max_total_time=600 -timeout=20 -rss_limit_mb=4096

One small binary of each kind is written to the folder first. Add real ones to it for more reach.
"""

import mmap
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptxlint.inputs", "elftools.elf.elffile", "zipfile"]):
    from ptxlint.core.settings import Settings
    from ptxlint.inputs.binary.loader import read_binary

from tests.inputs.binaries import one_of_each


def read(data):
    """A file is mapped and an archive's member is bytes. The two fail differently, so both are tried."""
    list(read_binary(data, "/nonexistent/input", "input", Settings()))
    if data:
        with mmap.mmap(-1, len(data)) as mapped:
            mapped.write(data)
            list(read_binary(mapped, "/nonexistent/input", "input", Settings()))


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for name, content in one_of_each().items():
        (corpus / name).write_bytes(content)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
