"""Each file in `tables/` has a function `forms`. Its name is the table's."""

import argparse
import importlib
from pathlib import Path

from benchmarks.gpu.opcodes.forms import Form

TABLES = sorted(path.stem for path in Path(__file__).with_name("tables").glob("*.py"))


def forms_of(table: str) -> list[Form]:
    return list(importlib.import_module(f"benchmarks.gpu.opcodes.tables.{table}").forms())


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="holds the GPU's results, one file for each table")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    return parser
