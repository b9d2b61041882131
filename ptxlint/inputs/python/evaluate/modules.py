"""Imports the user's own modules without running them: an attribute is computed when it is first asked for."""

from __future__ import annotations

import ast
import contextlib
import importlib
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ..confine.aliases import alias_of, original_of
from .failures import Unavailable
from .instances import Instance
from .origins import Tracer
from .scopes import MISSING, Scope
from .source import Source, read_text
from .stated import Factories, stated_value

_PROJECT_MARKERS = (".git", "pyproject.toml", "setup.py", "setup.cfg")
STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def is_installed(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def _is_taken(package: Path) -> bool:
    """A project's `parts/numba/` is not Numba, so it is named from the folder above."""
    file = getattr(sys.modules.get(package.name), "__file__", None)
    return file is not None and not Path(file).is_relative_to(package)


class LazyModule(ModuleType):
    __scope__: Scope
    __project__: Project
    __submodules__: dict[str, ModuleType]

    def __getattr__(self, name: str) -> Any:
        scope = vars(self).get("__scope__")
        if scope:
            if name in scope.namespace:
                return scope.namespace[name]
            if not name.startswith("__"):
                self.__project__.run_registrations(scope)
            if (value := scope.value(name)) is not MISSING:
                return value
            if name in self.__submodules__:
                return self.__submodules__[name]
            if not name.startswith("__") and scope.binds("__getattr__"):
                return scope.value("__getattr__")(name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__"):
            super().__setattr__(name, value)
        elif isinstance(value, ModuleType) and value.__name__ == f"{self.__name__}.{name}":
            # It must not hide the function of `from .solve import solve`.
            self.__submodules__[name] = value
        else:
            self.__scope__.namespace[name] = value


class Project:
    """The folders around one file. It is also the import hook for the modules in them."""

    def __init__(self, path: str, source: Source | None = None, registrars: re.Pattern[str] | None = None) -> None:
        """`registrars` matches the dotted names of decorators and functions that work by side effect."""
        self.path = path
        self.tracer = Tracer(self)
        self.running = 0
        self.placeholder: Callable[[Scope, str, Unavailable], Any] | None = None
        self.factories: Factories = {}
        self.substitutes: dict[str, Callable[[], ModuleType]] = {}
        """What the user's code gets for a module that is not installed. Installed packages do not see these."""
        self.libraries: set[str] = set()
        """Packages whose calls a front end knows. The tracer stays out of them, even in their own checkout."""
        self.imported: set[str] = set()
        """The packages that the evaluated code has imported itself."""
        self._registrars = registrars
        self._texts: dict[str, str] | None = None
        self.dependencies: set[str] = set()
        self._scopes: dict[str, Scope | None] = {}
        self._sources = {path: source} if source else {}
        folder = Path(path).parent
        levels = [node.level for node in source.nodes if isinstance(node, ast.ImportFrom)] if source else []
        self.root = folder
        depth = 0
        while self.root != self.root.parent and (depth < max(levels, default=0) or self._is_package(self.root)):
            self.root, depth = self.root.parent, depth + 1
        self.package = self.root / folder.relative_to(self.root).parts[0] if depth else None
        if self.package and _is_taken(self.package):
            self.root = self.root.parent

        here = Path(original_of(os.getcwd()))
        above = [self.root, *self.root.parents]
        marked = (item for item in above if any((item / marker).exists() for marker in _PROJECT_MARKERS))
        top = next(marked, here if here in above else self.root)
        self.dependencies.update(
            str(item / marker) for item in above[: above.index(top)] for marker in _PROJECT_MARKERS
        )
        self._folders = list(dict.fromkeys(map(str, [folder, *above[: above.index(top) + 1], top / "src", here])))

    def install(self) -> None:
        # Python puts a script's folder first. The other folders are guesses, so they must not hide what is installed.
        sys.path[:] = dict.fromkeys([str(self.root), *sys.path, *self._folders])
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def open(self, path: str) -> Scope:
        """The scope of a file under the root, as the module that an import would make of it."""
        parts = Path(path).relative_to(self.root).with_suffix("").parts
        is_package = parts[-1] == "__init__" and len(parts) > 1
        name = ".".join(part.replace(".", "_") for part in (parts[:-1] if is_package else parts))
        if isinstance(known := sys.modules.get(name), LazyModule) and known.__file__ == path:
            return known.__scope__
        if name in sys.modules or name in sys.stdlib_module_names:
            name += "_"
        spec = ModuleSpec(name, self, origin=path)  # type: ignore[arg-type]
        spec.has_location = True
        spec.submodule_search_locations = [os.path.dirname(path)] if is_package else None
        module = module_from_spec(spec)
        self.exec_module(module)
        sys.modules[name] = module
        scope: Scope = module.__scope__
        return scope

    @property
    def sources(self) -> Iterable[Source]:
        return self._sources.values()

    def has_source(self, path: str) -> bool:
        return path in self._sources

    def instance(self, method: Scope) -> Instance:
        return Instance(method, self.tracer.origins)

    def stated(self, scope: Scope, name: str) -> Any:
        return stated_value(self.factories, scope, name)

    def import_module(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        self.imported.add(name.partition(".")[0])
        self._depend_on_candidates(name.partition(".")[0], self._folders)
        try:
            return __import__(name, *arguments, **keywords)
        except ModuleNotFoundError as error:
            if error.name != name or name not in self.substitutes:
                raise
            return self.substitutes[name]()

    def run_registrations(self, scope: Scope) -> None:
        """Runs a module's uses of the registrars, once. No name leads to these statements."""
        if not self._registrars or scope.namespace.setdefault("__registered__", False):
            return
        scope.namespace["__registered__"] = True
        for step in scope.steps:
            node = step.node
            uses = [node.value] if isinstance(node, ast.Expr) else getattr(node, "decorator_list", [])
            if any(self._registrars.match(scope.source.dotted(getattr(use, "func", use))) for use in uses):
                with contextlib.suppress(Unavailable):
                    scope.run(node)

    def scope_of(self, name: str) -> Scope | None:
        """The scope of the module `name` if it is the user's. Nothing is run to find out."""
        if name.partition(".")[0] in self.libraries:
            return None
        if name not in self._scopes:
            self._scopes[name] = self._find_scope(name) if name else None
        return self._scopes[name]

    def _find_scope(self, name: str) -> Scope | None:
        top = name.partition(".")[0]
        module = sys.modules.get(top)
        self._depend_on_candidates(top, self._folders)
        try:
            spec = module.__spec__ if module else PathFinder.find_spec(top)
            if spec and self._owns(spec.origin or next(iter(spec.submodule_search_locations or ()), "")):
                module = importlib.import_module(name)
                return module.__scope__ if isinstance(module, LazyModule) else None
        except (ImportError, SyntaxError, Unavailable):
            pass
        return None

    def neighbours(self, pattern: str) -> list[Scope]:
        """The modules of the same package, or else of the same folder, whose text matches `pattern`."""
        if self._texts is None:
            paths = sorted(self.package.rglob("*.py") if self.package else self.root.glob("*.py"))
            self.dependencies.update(str(each) for path in paths for each in (path, path.parent))
            self._texts = {}
            for path in map(str, paths):
                with contextlib.suppress(OSError):
                    self._texts[path] = read_text(path)
        scopes = []
        for path, text in self._texts.items():
            if re.search(pattern, text):
                with contextlib.suppress(OSError, SyntaxError, ValueError):
                    scopes.append(self.open(path))
        return scopes

    def source(self, path: str) -> Source:
        if path not in self._sources:
            self.dependencies.add(path)
            self._sources[path] = Source(path, read_text(path))
        source = self._sources[path]
        linecache.cache[path] = (len(source.text), None, source.text.splitlines(keepends=True), path)
        return source

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        folders = [original_of(folder) for folder in (sys.path if path is None else path) if isinstance(folder, str)]
        spec = PathFinder.find_spec(name, folders)
        editable = (folder for folder in folders if self._owns(folder) or not is_installed(os.path.join(folder, "")))
        self._depend_on_candidates(name.rpartition(".")[2], map(os.path.abspath, editable))
        if spec and isinstance(spec.loader, SourceFileLoader) and self._owns(spec.loader.path):
            spec.loader = self  # type: ignore[assignment]
            return spec
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return LazyModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        source = self.source(str(module.__file__))
        scope = Scope(source, source.tree, self)
        scope.namespace.update({key: value for key, value in vars(module).items() if key.startswith("__")})
        scope.namespace["__file__"] = alias_of(source.path)
        vars(module).update(__scope__=scope, __project__=self, __submodules__={})

    def get_resource_reader(self, name: str) -> Any:
        """For `importlib.resources`."""
        return SourceFileLoader(name, str(sys.modules[name].__file__)).get_resource_reader(name)

    def get_data(self, path: str) -> bytes:
        """For `pkgutil.get_data` and `pkg_resources`."""
        self.dependencies.add(path)
        with open(path, "rb") as file:
            return file.read()

    def _depend_on_candidates(self, name: str, folders: Iterable[str]) -> None:
        """A module that appears in one of the user's folders may hide another, or let a failed import succeed."""
        if name and name not in sys.stdlib_module_names:
            stems = (os.path.join(folder, name) for folder in folders)
            self.dependencies.update(f"{stem}{tail}.py" for stem in stems for tail in ("", "/__init__"))

    def _is_package(self, folder: Path) -> bool:
        self.dependencies.add(str(folder / "__init__.py"))
        return (folder / "__init__.py").is_file()

    def _owns(self, path: str) -> bool:
        if self.package and Path(path).is_relative_to(self.package):
            return True
        return not is_installed(path) and any(Path(path).is_relative_to(folder) for folder in self._folders)
