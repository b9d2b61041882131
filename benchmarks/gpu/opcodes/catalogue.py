"""Each file in `tables/` has a function `forms`. Its name is the table's."""

import argparse
import importlib
from dataclasses import replace
from pathlib import Path

from benchmarks.gpu.opcodes.forms import Form

TABLES = sorted(path.stem for path in Path(__file__).with_name("tables").glob("*.py"))


def forms_of(table: str, seed: int = 0) -> list[Form]:
    module = importlib.import_module(f"benchmarks.gpu.opcodes.tables.{table}")
    return [replace(form, seed=seed) for form in module.forms()]


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="holds the GPU's results, one file for each table")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seed", type=int, default=0, help="of the random operands")
    return parser
