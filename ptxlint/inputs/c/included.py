"""Checks a file that makes no code itself, a header or a fragment, through the files that include it."""

import os
from collections.abc import Generator, Iterator

from ptxlint.core.errors import InputError
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.c.includers import possible_includers
from ptxlint.inputs.unit import Dependency, Load, Loaded, Problem, Remark, Skip, Unit


def load_source(load: Load, path: str, settings: Settings) -> Iterator[Loaded]:
    """A `.cu` or `.cl` file. One that does not compile by itself may be meant for another to include."""
    try:
        yield from load(path, settings)
    except SourceError:
        includers = [each for each in possible_includers(path, settings) if not os.path.samefile(each, path)]
        loaded = list(load_includers(load, path, includers, settings))
        if not any(isinstance(each, Unit) for each in loaded):
            raise
        yield Remark("does not compile by itself, so it is checked through the files that include it")
        yield Dependency(os.path.dirname(os.path.abspath(path)))
        yield from loaded


def load_includers(load: Load, path: str, includers: list[str], settings: Settings) -> Generator[Loaded, None, bool]:
    """Returns whether any of them includes `path`, or may do so but does not compile."""
    real = os.path.realpath(path)
    skips: list[list[Skip]] = []
    has_failed = False
    for includer in map(shown_path, includers):
        try:
            loaded = list(load(includer, settings))
        except InputError as error:
            has_failed = True
            yield Problem(str(error))
            continue
        files = [each for each in loaded if isinstance(each, Dependency)]
        yield from files
        # The compiler has the last word: an #include may be switched off, or find another file of the same name.
        if real in (os.path.realpath(each.path) for each in files):
            yield from (Remark(f"{includer}: {each.message}") for each in loaded if isinstance(each, Remark))
            yield from (each._replace(input=path) for each in loaded if isinstance(each, Unit))
            skips.append([each for each in loaded if isinstance(each, Skip) and os.path.realpath(each.path) == real])
    if skips:
        skipped_by_all = set.intersection(*({skip.line for skip in each} for each in skips))
        yield from (skip for skip in skips[0] if skip.line in skipped_by_all)
    return bool(skips) or has_failed
