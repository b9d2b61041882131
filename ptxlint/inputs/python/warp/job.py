"""What the worker does for Warp: compiles kernels that have the same options together, and apart if that fails."""

from __future__ import annotations

import ast
import functools
import importlib
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..decorated.functions import Globals, evaluated, imported
from ..decorated.messages import Compiled, Entry
from ..evaluate.failures import Rejection, Unavailable, first_line
from ..evaluate.runs import failed_runs, runs_of
from ..signature.functions import fingerprint
from ..worker.messages import Message, Send, Skipped, part_skipped
from ..worker.serve import FileRequest, Handler, Request
from .contiguous import is_array, with_assumptions
from .sites import Site, find_sites

_REGISTRARS = re.compile(r"warp\.(func|func_native|set_module_options)$")
"""Several functions of one name are overloads, so each definition counts."""
_DECORATORS = ("func", "func_native", "func_grad", "func_replay")
_KERNEL_OPTIONS = ("launch_bounds", "cuda_max_registers", "grid_stride")
_PLACE = re.compile(r'Error while parsing function "[^"]*" at (.+):(\d+):$', re.MULTILINE)
_SETTLE = "an annotation in place of `Any`"


class _Definition(NamedTuple):
    """One distinct kernel of a site."""

    site: Site
    function: Any
    options: dict[str, Any]
    module_options: dict[str, Any]
    is_generic: bool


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
        self._defined: tuple[Any, dict[str, Any], Any] | None = None
        """The last kernel to be defined, after its function and its options."""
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
            function = self._globals.looked_up(function)
            self._defined = function, options, self._make_kernel(function, **options)
            return self._defined[2]

        set_options_of = warp.set_module_options

        def set_module_options(options: dict[str, Any], module: Any = None) -> None:
            caller = sys._getframe(1)
            if module is not None and getattr(module, "__name__", module) != caller.f_globals["__name__"]:
                set_options_of(options, module)
            elif caller.f_code.co_filename == self._file.source.path:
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
        alike: dict[object, list[_Definition]] = {}
        for site in self._sites:
            if self._works_on_tiles(site):
                reason = f"kernel `{site.name}` works on tiles, whose code is Warp's own"
                results[site].append(Skipped(self._file.source.path, site.line, reason))
                continue
            definitions, messages = self._definitions(site)
            results[site] += messages
            for definition in definitions:
                alike.setdefault((repr(definition.module_options), definition.is_generic), []).append(definition)
        groups = list(alike.values())
        for group in groups:
            site = group[0].site
            try:
                results[site].append(self._compiled(group))
            except Exception as error:
                if len(group) > 1:
                    groups += [group[: len(group) // 2], group[len(group) // 2 :]]
                else:
                    results[site].append(self._file.failed(site.name, site.line, self._explained(error, group[0])))
        return results

    def _works_on_tiles(self, site: Site) -> bool:
        attributes = (node for node in ast.walk(site.node) if isinstance(node, ast.Attribute))
        dotted = self._file.source.dotted
        return any(node.attr.startswith("tile") and dotted(node).startswith("warp.") for node in attributes)

    def _definitions(self, site: Site) -> tuple[list[_Definition], list[Message]]:
        """One for each distinct call of its factory, and what is to be said of the other calls."""
        scopes, left_out = runs_of(self._file.module, site.node, self._file.project.tracer)
        definitions: dict[object, _Definition] = {}
        failures = []
        for scope in scopes:
            self._globals.failures.clear()
            try:
                definition = self._definition(site, scope.run(site.node)[site.name])
            except Unavailable as error:
                failures.append(error)
                continue
            function = definition.function
            key = fingerprint(function), repr((function.__annotations__, definition.options, definition.module_options))
            definitions.setdefault(key, definition)
        if not definitions:
            return [], [self._file.failed(site.name, site.line, failures[0])]
        path, parts = self._file.source.path, left_out + failed_runs(failures)
        return [*definitions.values()], [part_skipped(path, site.line, site.name, part) for part in parts]

    def _definition(self, site: Site, result: Any) -> _Definition:
        """`result` is what the decorators gave, which an outer one may have made something else than the kernel."""
        assert self._defined
        function, options, kernel = self._defined
        if isinstance(result, type(kernel)) and result is not kernel:
            function, options, kernel = result.func, {}, result
        # A kernel that names a module, or has one of its own, takes no option from its file's.
        module_options = kernel.module.options | (self._options if options.get("module") is None else {})
        kept = {name: value for name, value in options.items() if name in _KERNEL_OPTIONS}
        return _Definition(site, function, kept, module_options, kernel.is_generic)

    def _compiled(self, group: list[_Definition]) -> Compiled:
        """A generic kernel is checked for float32, and a finding that float64 would remove is a note."""
        warp = self._warp
        fast_math = '"fast_math": True' if group[0].module_options.get("fast_math") else None
        compiled = Compiled(*self._built(group, warp.float32), os.path.dirname(warp.__file__), fast_math)
        if not group[0].is_generic:
            return compiled
        try:
            return compiled._replace(alternatives=[self._built(group, warp.float64)], settle_with=_SETTLE)
        except Exception:
            if len(group) > 1:
                raise
        # Its code admits no other type.
        return compiled

    def _built(self, group: list[_Definition], real: Any) -> tuple[str, list[Entry]]:
        warp, entries = self._warp, []
        module = warp.get_module(f"ptxlint_{next(self._numbers)}")
        module.options.update(group[0].module_options | {"enable_backward": False, "lineinfo": True, "mode": "release"})
        kernels = []
        for index, definition in enumerate(group):
            definition.function.__qualname__ = f"{definition.site.name}_{index}"
            kernel = self._make_kernel(definition.function, module=module, **definition.options)
            kernels.append(self._instance(kernel, real) if definition.is_generic else kernel)
        module.get_module_hash()
        assumes = ["arrays are contiguous", *(["`Any` is float32"] if group[0].is_generic else [])]
        for definition, kernel in zip(group, kernels, strict=True):
            name = f"{kernel.get_mangled_name()}_cuda_kernel_forward"
            self._arguments[name] = kernel.adj.args
            entries.append(
                Entry(name, definition.site.name, ["dim", *(each.label for each in kernel.adj.args)], assumes)
            )
        folder = os.path.join(self._folder, module.name)
        warp.compile_aot_module(module, arch=self._capability, module_dir=folder, use_ptx=True)
        return next(Path(folder).glob("*.ptx")).read_text("utf-8", "replace").rstrip("\0"), entries

    def _instance(self, kernel: Any, real: Any) -> Any:
        warp, types = self._warp, {}
        for each in kernel.adj.args:
            if each.type is Any:
                types[each.label] = real
            elif is_array(each.type) and each.type.dtype is Any:
                types[each.label] = warp.array(dtype=real, ndim=each.type.ndim)
        return warp.overload(kernel, types)

    def _explained(self, error: Exception, definition: _Definition) -> Unavailable:
        if isinstance(error, Unavailable):
            return error
        text = str(error.args[0] if error.args else error)
        message = text.strip().rpartition("\n")[2].lstrip(";")
        advice = f"see whether Warp {self._warp.__version__} compiles it without ptxlint"
        rejection = None if definition.is_generic else self._rejection(text, message)
        return self._globals.explained(f"Warp rejects it: {message}", advice, rejection)

    def _rejection(self, text: str, reason: str) -> Rejection | None:
        """The annotations give every type, but Warp's rules change from release to release."""
        places = tuple((path, int(line)) for path, line in reversed(_PLACE.findall(text)))
        advice = "change the line to what Warp allows in a kernel"
        assumes = f"the program runs with Warp {self._warp.__version__}, which is installed here"
        return Rejection("Warp", first_line(reason), advice, places, assumes=assumes) if places else None
