"""A linter for NVIDIA GPU kernels that needs no GPU.

The options of each function are the flags of `ptxlint check`, with underscores: `select="memory"`, `block=(16, 16)`,
`min_severity="note"`. The nearest configuration file applies beneath them. A bad option raises ValueError; an input
that cannot be checked raises nothing, and is in the report's `errors`.
"""

from __future__ import annotations

# Every import is inside a function, and this stands in for typing's, so that `import ptxlint` costs nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterable
    from typing import Any

    from ptxlint.core.report import Report

__all__ = ["Report", "check", "check_kernel", "check_ptx", "render"]


def check(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ".", **options: Any) -> Report:
    """Checks files and folders, as `ptxlint check` does, but in this one process unless `jobs` is given."""
    import os

    from ptxlint.engine.config.files import Configuration
    from ptxlint.engine.pipeline import check_paths
    from ptxlint.engine.triage.twins import with_twins_joined
    from ptxlint.fix.offers import with_offers

    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    configuration = Configuration(options)
    report = check_paths([os.fspath(path) for path in named], configuration)
    return with_twins_joined(with_offers(report, configuration))


def check_ptx(text: str | bytes, name: str = "<string>", **options: Any) -> Report:
    """Checks one PTX module. `name` stands for it in the report."""
    from ptxlint.engine.config.files import Configuration
    from ptxlint.engine.pipeline import check_loaded
    from ptxlint.inputs.content import decode
    from ptxlint.inputs.unit import Unit

    unit = Unit(name, decode(text.encode(errors="replace") if isinstance(text, str) else text), name)
    return check_loaded({name: [unit]}, Configuration(options).for_folder())


def check_kernel(kernel: Any, signature: Any = None, **options: Any) -> Report:
    """Checks a `@cuda.jit` kernel for a signature, given as a string or as Numba types."""
    from ptxlint.engine.config.files import Configuration
    from ptxlint.engine.pipeline import check_loaded
    from ptxlint.inputs.python.numba.loader import load_kernel

    code = getattr(getattr(kernel, "py_func", kernel), "__code__", None)
    if code is None:
        raise TypeError(f"expected a @cuda.jit kernel, not {type(kernel).__name__}")
    settings = Configuration(options).for_file(code.co_filename)
    return check_loaded({code.co_filename: load_kernel(kernel, signature, settings)}, settings)


def render(
    report: Report, format: str = "text", *, color: bool = False, statistics: bool = False, all_sites: bool = False
) -> str:
    """The report as `ptxlint check --format FORMAT` prints it."""
    from dataclasses import replace

    from ptxlint.report.render import render

    return render(replace(report, all_sites=True) if all_sites else report, format, color=color, statistics=statistics)


def __getattr__(name: str) -> type[Report]:
    if name != "Report":
        raise AttributeError(f"module 'ptxlint' has no attribute {name!r}")
    from ptxlint.core.report import Report

    return Report


def __dir__() -> list[str]:
    return __all__
