"""Finds the code in other files of the package, or of the folder, that may use what a file compiles.

    loader.py    def module_of(name): return cp.RawModule(...)
    filters.py   blend = module_of("blend").get_function("blend")
    smooth.py    blend(grid, block, arguments)

It goes by names alone, to spare the tracer the rest of a large package. The tracer then says what each call reaches.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..evaluate.modules import Project
from ..evaluate.scopes import Scope
from ..evaluate.source import last_name
from .sites import Site

_LONGEST_CHAIN_OF_IMPORTS = 3


def client_calls(module: Scope, project: Project, sites: Sequence[Site]) -> dict[Scope, list[ast.Call]]:
    """By module, the calls in the statements that mention a name which leads to one of the sites."""
    compilers = {site.node for site in sites if site.is_call and not site.compiler.is_elementwise}
    names = {
        name
        for statement in module.source.tree.body
        if not compilers.isdisjoint(ast.walk(statement))
        for name in _bound_by(statement)
    }
    if not names:
        return {}
    _statements_using(names, module)
    found: dict[Scope, list[ast.Call]] = {}
    providers = [module]
    for _ in range(_LONGEST_CHAIN_OF_IMPORTS):
        importers = project.neighbours(_import_of(providers)) if providers else []
        providers = []
        for importer in importers:
            is_new = importer is not module and importer not in found
            if is_new and (statements := _statements_using(names, importer)):
                nodes = (node for statement in statements for node in ast.walk(statement))
                found[importer] = [node for node in nodes if isinstance(node, ast.Call)]
                providers.append(importer)
    return found


def _import_of(modules: Sequence[Scope]) -> str:
    """Matches a text that may import one of them. A package's own modules need not name it."""
    paths = [Path(module.source.path) for module in modules]
    names = [re.escape(path.parent.name if path.stem == "__init__" else path.stem) for path in paths]
    relative = r"|\bfrom \.+ import\b" if any(path.stem == "__init__" for path in paths) else ""
    return rf"\b(?:{'|'.join(names)})\b{relative}"


def _statements_using(names: set[str], module: Scope) -> list[ast.stmt]:
    """The top-level statements that mention one of `names`, directly or not. What they bind is added to `names`."""
    waiting = {statement: set(_mentioned_in(statement)) for statement in module.source.tree.body}
    found: list[ast.stmt] = []
    while users := [statement for statement, mentioned in waiting.items() if not names.isdisjoint(mentioned)]:
        for statement in users:
            del waiting[statement]
            names.update(_bound_by(statement, names))
        found += users
    return found


def _mentioned_in(statement: ast.stmt) -> Iterator[str]:
    return (node.name if isinstance(node, ast.alias) else last_name(node) for node in ast.walk(statement))


def _bound_by(statement: ast.stmt, imported: Collection[str] = ()) -> list[str]:
    """Of an import, only the aliases of the names `imported` count."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        shared = (node.names for node in ast.walk(statement) if isinstance(node, ast.Global))
        return [statement.name, *(name for names in shared for name in names)]
    bound = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.append(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            bound.append(node.name)
        elif isinstance(node, ast.alias) and node.asname and node.name in imported:
            bound.append(node.asname)
    return bound
