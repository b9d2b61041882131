"""Hands a compiler functions whose globals are an ordinary dict.

The evaluator's namespaces compute a name when it is subscripted. Triton and Warp copy and iterate over a function's
globals instead, so each name that the function mentions is looked up before they see it.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import importlib
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ..evaluate.failures import Rejection, Unavailable, first_line, install_advice
from ..evaluate.modules import LazyModule
from ..evaluate.scopes import Namespace
from ..signature.functions import definition_of


class Globals:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], tuple[Any, int]] = {}
        self.failures: dict[str, Unavailable] = {}
        """By name. One matters only if the compiler misses that name, which may be in a dead branch."""

    def before(self, decorator: Callable[..., Any]) -> Callable[..., Any]:
        """`decorator`, which is used with or without options, given each function with its globals looked up."""

        @functools.wraps(decorator)
        def decorate(*arguments: Any, **options: Any) -> Any:
            if not arguments or not isinstance(arguments[-1], FunctionType):
                return lambda function: self._applied(function, lambda: decorator(*arguments, **options))
            return self._applied(arguments[-1], lambda: functools.partial(decorator, **options))

        return decorate

    def _applied(self, function: FunctionType, decorator: Callable[[], Any]) -> Any:
        """Warp finds a function's earlier overloads among the local variables of whoever applies the decorator."""
        code = function.__code__
        earlier, line = self._latest.get((code.co_filename, function.__qualname__), (None, 0))
        names = {function.__name__: earlier} if earlier is not None and line < code.co_firstlineno else {}
        result = eval(
            "_decorator()(_function)", {"_decorator": decorator, "_function": self.looked_up(function)}, names
        )
        self._latest[code.co_filename, function.__qualname__] = result, code.co_firstlineno
        return result

    def looked_up(self, function: FunctionType) -> FunctionType:
        namespace, definition = function.__globals__, definition_of(function)
        if not isinstance(namespace, Namespace) or definition is None:
            return function
        names = {
            node.id
            for part in (definition.args, *definition.body)
            for node in ast.walk(part)
            if isinstance(node, ast.Name)
        }
        values = {
            "__builtins__": vars(builtins),
            "__name__": function.__module__,
            "__file__": function.__code__.co_filename,
        }
        for name in sorted(names - {*function.__code__.co_varnames, *function.__code__.co_cellvars, function.__name__}):
            try:
                value = namespace[name]
                values[name] = _plain_module(value) if isinstance(value, LazyModule) else value
            except Unavailable as failure:
                self.failures[name] = failure
            except KeyError:
                pass
        copy = FunctionType(function.__code__, values, function.__name__, function.__defaults__, function.__closure__)
        copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
        copy.__annotations__ = evaluated(function.__annotations__, namespace)
        return copy

    def explained(self, message: str, advice: str, rejection: Rejection | None) -> Unavailable:
        """The compiler's message, or why a name that it mentions could not be had."""
        words = message.replace("'", " ").replace('"', " ").replace(":", " ").replace("(", " ").split()
        path, line = rejection.places[0] if rejection else ("", 0)
        rejected = Unavailable(first_line(message), advice, path, line, rejection)
        return next((self.failures[word] for word in words if word in self.failures), rejected)


@functools.cache
def _plain_module(lazy: LazyModule) -> ModuleType:
    """Triton lets a kernel name a module only if its type is exactly `ModuleType`."""
    module = ModuleType(lazy.__name__)
    vars(module)["__getattr__"] = functools.partial(getattr, lazy)
    return module


def evaluated(annotations: dict[str, Any], namespace: dict[str, Any]) -> dict[str, Any]:
    """The evaluator leaves annotations as text."""
    values = dict(annotations)
    for name in values:
        with contextlib.suppress(NameError, AttributeError, SyntaxError):
            # A second time for one that was quoted in the source too.
            for _ in range(2):
                values[name] = eval(values[name], namespace) if isinstance(values[name], str) else values[name]
    return values


def imported(module: str, distribution: str) -> ModuleType | Unavailable:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        return Unavailable(
            f"it needs the module `{error.name}`, which is not installed", install_advice(f"pip install {distribution}")
        )
    except Exception as error:
        return Unavailable(
            f"importing {module} raised {type(error).__name__}: {first_line(str(error))}", "repair that installation"
        )
