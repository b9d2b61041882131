"""What the worker does for Warp: compiles a file's kernels together, and one at a time if that fails."""

from __future__ import annotations

import ast
import functools
import importlib
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..decorated.functions import Globals, evaluated, imported
from ..decorated.messages import Compiled, Entry
from ..evaluate.calls import scopes_around
from ..evaluate.failures import Unavailable
from ..evaluate.source import last_name
from ..worker.messages import Message, Send, Skipped
from ..worker.serve import FileRequest, Handler, Request
from .contiguous import is_array, with_assumptions
from .sites import Site, find_sites

_REGISTRARS = re.compile(r"warp\.(func|func_native|set_module_options)$")
"""Several functions of one name are overloads, so each definition counts."""
_DECORATORS = ("func", "func_native", "func_grad", "func_replay")


def start() -> Handler:
    return functools.partial(_handle, imported("warp", "warp-lang"))


def _handle(warp: Any, request: Request, send: Send) -> None:
    with tempfile.TemporaryDirectory(prefix="ptxlint-") as folder:
        file = FileRequest(request, send, _REGISTRARS, compilers=["warp"])
        sites = find_sites(file.source)
        if isinstance(warp, Unavailable):
            file.answer(sites, lambda site: [file.failed(site.name, site.line, warp)])
        else:
            file.answer(sites, _Kernels(warp, file, sites[request["first"] :], request["arch"], folder).check)


class _Kernels:
    def __init__(self, warp: Any, file: FileRequest, sites: Sequence[Site], arch: str, folder: str) -> None:
        self._warp = warp
        self._file = file
        self._sites = sites
        self._capability = int(re.sub(r"\D", "", arch))
        self._folder = folder
        self._globals = Globals()
        self._numbers = itertools.count()
        self._options: dict[str, Any] = {}
        self._arguments: dict[str, Any] = {}
        self._defined: tuple[Any, dict[str, Any]] | None = None
        """The function and the options of the last kernel to be defined."""
        self._results: dict[Site, list[Message]] | None = None
        self._make_kernel = warp.kernel
        self._prepare()

    def _prepare(self) -> None:
        warp = self._warp
        warp.config.kernel_cache_dir, warp.config.lineinfo, warp.config.enable_backward = self._folder, True, False
        for name in _DECORATORS:
            setattr(warp, name, self._globals.before(getattr(warp, name)))
        make_struct = warp.struct

        def struct(definition: Any = None, **options: Any) -> Any:
            if definition is None:
                return functools.partial(struct, **options)
            definition.__annotations__ = evaluated(definition.__annotations__, sys._getframe(1).f_globals)
            return make_struct(definition, **options)

        def kernel(function: Any = None, **options: Any) -> Any:
            if function is None:
                return functools.partial(kernel, **options)
            self._defined = self._globals.looked_up(function), options
            return self._make_kernel(self._defined[0], **options)

        def set_module_options(options: dict[str, Any], module: Any = None) -> None:
            if sys._getframe(1).f_code.co_filename == self._file.source.path:
                self._options.update(options)

        warp.struct, warp.kernel, warp.set_module_options = struct, kernel, set_module_options
        build = sys.modules.get("warp._src.build") or importlib.import_module("warp.build")
        build_cuda = build.build_cuda

        def build_contiguous(path: str, *arguments: Any, **options: Any) -> Any:
            Path(path).write_text(with_assumptions(Path(path).read_text("utf-8"), self._arguments), "utf-8")
            return build_cuda(path, *arguments, **options)

        build.build_cuda = build_contiguous  # type: ignore[attr-defined]

    def check(self, site: Site) -> list[Message]:
        if self._results is None:
            self._warp.init()
            self._file.project.run_registrations(self._file.module)
            self._results = self._check_all()
        return self._results[site]

    def _check_all(self) -> dict[Site, list[Message]]:
        results: dict[Site, list[Message]] = {site: [] for site in self._sites}
        functions = {}
        for site in self._sites:
            if any(
                last_name(node).startswith("tile")
                and isinstance(node, ast.Attribute)
                and self._file.source.dotted(node).startswith("warp.")
                for node in ast.walk(site.node)
            ):
                reason = f"kernel `{site.name}` works on tiles, whose code is Warp's own"
                results[site].append(Skipped(self._file.source.path, site.line, reason))
                continue
            try:
                functions[site] = self._function(site)
            except Unavailable as error:
                results[site].append(self._file.failed(site.name, site.line, error))
        groups = [list(functions)] if functions else []
        for group in groups:
            try:
                results[group[0]].extend(self._compiled({site: functions[site] for site in group}))
            except Exception as error:
                if len(group) > 1:
                    groups += [group[: len(group) // 2], group[len(group) // 2 :]]
                else:
                    results[group[0]].append(self._file.failed(group[0].name, group[0].line, self._explained(error)))
        return results

    def _function(self, site: Site) -> tuple[Any, dict[str, Any]]:
        """From the first call that gives a factory what the kernel needs."""
        failures = []
        for scope in scopes_around(self._file.module, site.node):
            self._globals.failures.clear()
            try:
                kernel = scope.run(site.node)[site.name]
            except Unavailable as error:
                failures.append(error)
                continue
            function, options = self._defined or (None, {})
            return getattr(kernel, "func", function), options if getattr(kernel, "func", function) is function else {}
        raise failures[0]

    def _compiled(self, functions: dict[Site, tuple[Any, dict[str, Any]]]) -> Iterator[Message]:
        warp, entries = self._warp, []
        module = warp.get_module(f"ptxlint_{next(self._numbers)}")
        module.options.update(self._options | {"enable_backward": False, "lineinfo": True, "mode": "release"})
        kernels = []
        for index, (site, (function, options)) in enumerate(functions.items()):
            function.__qualname__ = f"{site.name}_{index}"
            kept = {name: value for name, value in options.items() if name in ("launch_bounds", "cuda_max_registers")}
            kernel = self._make_kernel(function, module=module, **kept)
            kernels.append((site, *self._instance(kernel)))
        module.get_module_hash()
        for site, kernel, assumes in kernels:
            name = f"{kernel.get_mangled_name()}_cuda_kernel_forward"
            self._arguments[name] = kernel.adj.args
            entries.append(Entry(name, site.name, ["dim", *(each.label for each in kernel.adj.args)], assumes))
        folder = os.path.join(self._folder, module.name)
        warp.compile_aot_module(module, arch=self._capability, module_dir=folder, use_ptx=True)
        ptx = next(Path(folder).glob("*.ptx")).read_text("utf-8", "replace").rstrip("\0")
        fast_math = '"fast_math": True' if module.options.get("fast_math") else None
        return iter([Compiled(ptx, entries, os.path.dirname(warp.__file__), fast_math)])

    def _instance(self, kernel: Any) -> tuple[Any, list[str]]:
        """A generic kernel is checked for float32."""
        assumes = ["arrays are contiguous"]
        if not kernel.is_generic:
            return kernel, assumes
        warp, types = self._warp, {}
        for each in kernel.adj.args:
            if each.type is Any:
                types[each.label] = warp.float32
            elif is_array(each.type) and each.type.dtype is Any:
                types[each.label] = warp.array(dtype=warp.float32, ndim=each.type.ndim)
        return warp.overload(kernel, types), [*assumes, "`Any` is float32"]

    def _explained(self, error: Exception) -> Unavailable:
        if isinstance(error, Unavailable):
            return error
        message = str(error.args[0] if error.args else error).strip().rpartition("\n")[2].lstrip(";")
        advice = f"see whether Warp {self._warp.__version__} compiles it without ptxlint"
        return self._globals.explained(f"Warp rejects it: {message}", advice)
