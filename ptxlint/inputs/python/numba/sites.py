"""The census of a file's Numba code, from its syntax alone.

It lists each use of `cuda.jit` and each function that reads a thread's position, so that none goes unaccounted for.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ..evaluate.source import Definition, Source, keyword, last_name, parameters, root_name, start
from ..signature.host_code import runs_on_the_host
from ..signature.launch_syntax import configured_kernel

CLUE = r"cuda|threadIdx|blockIdx|\.jit\b|\w\[[^\n]*,[^\n]*\]\("
"""A launch's shape is among them, for a file that takes its decorator from another."""
_POSITIONS = ("threadIdx", "blockIdx")
_CPU_COMPILERS = ("numba", "numba_cuda_mlir")
"""A kernel can call what these compile."""
_OTHER_COMPILERS = ("triton", "cupyx", "warp", "cutlass", "taichi", "numba.hip", "tvm")


class Kind(IntEnum):
    """In the order in which they are taken up, since the later ones may turn out to be accounted for."""

    KERNEL = 0
    WRAPPED = 1
    """A function under a decorator of the user's, which must be run to see whether it makes a kernel."""
    UFUNC = 2
    APPLIED = 3
    """`cuda.jit` of a parameter, which makes a kernel for each call that passes a function."""
    BARE = 4
    """A function that reads a thread's position, and that nothing in the file is seen to give to `cuda.jit`."""
    DEVICE = 5
    REDUCTION = 6


class Site(NamedTuple):
    node: ast.FunctionDef | ast.Call
    name: str
    kind: Kind

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def may_be_kernel(self) -> bool:
        return self.kind < Kind.DEVICE


def find_sites(source: Source) -> list[Site]:
    return Census(source).sites()


def cannot_be_launched(function: ast.AST) -> bool:
    """True if the function returns a value, or takes a function or a cooperative group, as only device code can."""
    if not isinstance(function, ast.FunctionDef):
        return False
    names = {each.arg for each in parameters(function)}
    for node in own_nodes(function):
        match node:
            case ast.Return(ast.expr() as value) if getattr(value, "value", ...) is not None:
                return True
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name(name), "sync")) if name in names:
                return True
    return False


def own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Definition):
            pending += ast.iter_child_nodes(node)


def callee_of(decorator: ast.expr) -> ast.expr:
    """The `d` of `@d` and of `@d(options)`."""
    return decorator.func if isinstance(decorator, ast.Call) else decorator


class Census:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._functions = [node for node in source.nodes if isinstance(node, ast.FunctionDef)]
        self._has_star = any(
            isinstance(node, ast.ImportFrom) and (node.module or "").endswith(".cuda") and node.names[0].name == "*"
            for node in source.nodes
        )
        # `gpu.jit` beside `gpu.grid(1)` is Numba's under a name that another module gave it.
        owners: dict[str, set[str]] = {"jit": set(), "grid": set(), **{name: set() for name in _POSITIONS}}
        for node in source.nodes:
            if isinstance(node, ast.Attribute) and node.attr in owners:
                owners[node.attr].add(source.dotted(node.value))
        aliases = owners.pop("jit") & set().union(*owners.values())
        self._aliases = {name for name in aliases if name and not _is_of(name, _OTHER_COMPILERS)}
        self.launched = {last_name(kernel) for call in source.calls if (kernel := configured_kernel(call.func))}

    def sites(self) -> list[Site]:
        source = self._source
        made = {call: argument for call in source.calls if (argument := self.jitted_argument(call))}
        applied = {call for call, argument in made.items() if self._is_parameter(argument)}
        wrappers = self._wrapper_names(made.keys() - applied)
        by_call: dict[ast.Call, tuple[ast.expr, Kind]] = {}
        for call in source.calls:
            if call in made:
                by_call[call] = made[call], Kind.APPLIED if call in applied else self._compiler_kind(call.func, call)
            elif len(call.args) == 1 and self.definition_named(call.args[0]):
                kind = self._compiler_kind(call.func, call)
                if kind in (Kind.UFUNC, Kind.REDUCTION) or root_name(call) in wrappers:
                    by_call[call] = call.args[0], Kind.WRAPPED if root_name(call) in wrappers else kind

        sites, given = [], set()
        for call, (argument, kind) in by_call.items():
            definition = self.definition_named(argument)
            site = Site(call, _assigned_name(source, call) or last_name(argument) or ast.unparse(argument), kind)
            if kind is not Kind.APPLIED and (kind is Kind.DEVICE or self._is_helper(site, definition)):
                sites += [Site(definition, definition.name, Kind.DEVICE)] if definition else []
            elif not _says_device(call) and not _says_device(call.func):
                sites.append(site)
            if kind is not Kind.WRAPPED:
                given.add(definition)
        for function in self._functions:
            if (found := self._kind(function, wrappers)) is not None and (
                found is not Kind.BARE or function not in given
            ):
                site = Site(function, function.name, found)
                sites.append(site._replace(kind=Kind.DEVICE) if self._is_helper(site, function) else site)
        return sorted(set(sites), key=lambda site: (site.kind, start(site.node)))

    def dotted(self, node: ast.AST) -> str:
        name = self._source.dotted(node)
        owner, _, last = name.rpartition(".")
        is_starred = self._has_star and name in ("jit", "grid", *_POSITIONS)
        return f"cuda.{last}" if is_starred or owner in self._aliases else name

    def is_jit(self, node: ast.AST) -> bool:
        return f".{self.dotted(node)}".endswith((".cuda.jit", ".cuda.decorators.jit"))

    def is_ufunc(self, decorator: ast.expr) -> bool:
        """A target that is not a constant may be CUDA."""
        name = self.dotted(callee_of(decorator))
        target = keyword(decorator, "target") if isinstance(decorator, ast.Call) else None
        if not name.endswith((".vectorize", ".guvectorize")) or not _is_of(name, (*_CPU_COMPILERS, "cuda")):
            return False
        if not target:
            return ".cuda." in f".{name}"
        return target.value == "cuda" if isinstance(target, ast.Constant) else "cuda" in self._source.text

    def reads_thread_position(self, function: ast.AST) -> bool:
        names = (f".{self.dotted(node)}" for node in own_nodes(function))
        return any(name.endswith((".cuda.grid", ".cuda.threadIdx", ".cuda.blockIdx")) for name in names)

    def jitted_argument(self, call: ast.Call) -> ast.expr | None:
        """The `f` of `cuda.jit(f)`, `cuda.jit(...)(f)` or `map(cuda.jit, f)`."""
        if last_name(call.func) == "map" and len(call.args) == 2 and self.is_jit(callee_of(call.args[0])):
            return call.args[1]
        parent = self._source.parents[call]
        is_decorator = call in getattr(parent, "decorator_list", ()) or call is getattr(parent, "func", None)
        if is_decorator or not self.is_jit(callee_of(call.func)):
            return None
        argument = call.args[0] if call.args else keyword(call, "func_or_sig")
        is_signature = isinstance(argument, ast.Constant | ast.JoinedStr | ast.List | ast.Tuple) or (
            isinstance(argument, ast.Call) and _is_of(self.dotted(argument.func), _CPU_COMPILERS)
        )
        return None if is_signature else argument

    def definition_named(self, node: ast.AST) -> ast.FunctionDef | None:
        """The function of this file that a plain name stands for: the nearest before it, in a scope that it sees."""
        if not isinstance(node, ast.Name):
            return None
        named = [function for function in self._functions if function.name == node.id]
        for owner in [*self._source.enclosing(node), None] if named else ():
            own = [function for function in named if next(self._source.enclosing(function), None) is owner]
            if own and not isinstance(owner, ast.ClassDef):
                return max(own, key=lambda function: (start(function) < start(node), start(function)))
        return None

    def _compiler_kind(self, decorator: ast.expr, call: ast.Call | None = None) -> Kind:
        """What Numba's decorator makes, if it is one. Anything else gives WRAPPED."""
        if self.is_ufunc(decorator):
            return Kind.UFUNC
        if self.dotted(callee_of(decorator)).endswith(("cuda.reduce", "cuda.Reduce")):
            return Kind.REDUCTION
        if _says_device(decorator) or (call and _says_device(call)):
            return Kind.DEVICE
        return (
            Kind.KERNEL if self.is_jit(callee_of(decorator)) or (call and self.jitted_argument(call)) else Kind.WRAPPED
        )

    def _kind(self, function: ast.FunctionDef, wrappers: set[str]) -> Kind | None:
        reads_position, is_wrapped = self.reads_thread_position(function), False
        for decorator in function.decorator_list:
            name, kind = self.dotted(callee_of(decorator)), self._compiler_kind(decorator)
            if kind is Kind.DEVICE and not (self.is_jit(callee_of(decorator)) or root_name(decorator) in wrappers):
                return Kind.DEVICE if reads_position else None
            if kind is not Kind.WRAPPED or root_name(decorator) in wrappers:
                return kind
            if _is_of(name, _OTHER_COMPILERS):
                return None
            if _is_of(name, _CPU_COMPILERS):
                return Kind.DEVICE if reads_position else None
            is_wrapped |= name not in ("staticmethod", "classmethod")
        if is_wrapped and (reads_position or function.name in self.launched):
            return Kind.WRAPPED
        if reads_position:
            return Kind.BARE
        # With nothing to show that it is Numba's, it is named and not compiled.
        owners = (node.value for node in own_nodes(function) if isinstance(node, ast.Attribute))
        return Kind.DEVICE if any(last_name(owner) in _POSITIONS for owner in owners) else None

    def _is_helper(self, site: Site, definition: ast.FunctionDef | None) -> bool:
        """Numba lets a kernel call any jitted function, with or without `device=True`."""
        if not definition or site.kind in (Kind.UFUNC, Kind.REDUCTION) or site.name in self.launched:
            return False
        return cannot_be_launched(definition) or any(
            isinstance(call.func, ast.Name)
            and call.func.id == site.name == definition.name
            and self.definition_named(call.func) is definition
            and any(isinstance(owner, ast.FunctionDef) for owner in self._source.enclosing(call))
            and not (self.reads_thread_position(definition) and runs_on_the_host(self._source, call))
            and definition not in self._source.enclosing(call)
            # A wrapper may launch what it wraps when that is called.
            and site.kind is not Kind.WRAPPED
            for call in self._source.calls
        )

    def _is_parameter(self, argument: ast.expr) -> bool:
        node: ast.AST | None = argument
        name = root_name(argument)
        while node := self._source.parents.get(node):  # type: ignore[arg-type]
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                names = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
                if name in names:
                    return True
        return False

    def _wrapper_names(self, made: set[ast.Call]) -> set[str]:
        """Names that stand for `cuda.jit`: a partial application, or a function that applies it to its argument."""
        source, names = self._source, set[str]()
        for node in filter(self.is_jit, source.nodes):
            while isinstance(parent := source.parents[node], ast.Call) and parent.func is node:
                node = parent
            if node in made or parent in made or node in getattr(parent, "decorator_list", ()):
                continue
            owners = [owner.name for owner in source.enclosing(node)]
            while not isinstance(node, ast.stmt):
                node = source.parents[node]
            names.update(owners or (map(last_name, node.targets) if isinstance(node, ast.Assign) else ()))
        for node in source.tree.body:
            if isinstance(node, ast.Assign) and root_name(node.value) in names and not _takes_a_name(node.value):
                names.update(map(last_name, node.targets))
        return names


def _is_of(name: str, packages: tuple[str, ...]) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def _says_device(node: ast.AST) -> bool:
    value = keyword(node, "device") if isinstance(node, ast.Call) else None
    return isinstance(value, ast.Constant) and value.value in (True, 1)


def _assigned_name(source: Source, call: ast.Call) -> str:
    parent = source.parents[call]
    return last_name(parent.targets[0]) if isinstance(parent, ast.Assign) else ""


def _takes_a_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and any(isinstance(argument, ast.Name) for argument in node.args)
