"""Gives each parameter of a Triton kernel the type or the constant that a launch would.

What no launch, configuration or default settles is guessed so that the guess raises no finding: tiles are small, and a
stride is 1, which is the value that Triton specialises for.
"""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..evaluate.calls import scopes_around
from ..evaluate.failures import Unavailable
from ..evaluate.modules import Project
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope
from ..evaluate.source import keyword, last_name
from ..signature.facts import Facts, in_each_case
from ..signature.reader import ArgumentReader
from ..signature.values import Unknown, is_constant, is_number
from .roles import Role, Roles
from .sites import Site, launched_kernel

_OPTIONS = ("num_warps", "num_stages", "maxnreg")
_REAL_NAME = re.compile(r"eps|scale|alpha|beta|gamma|temp|softcap|smooth|dropout|prob|\blr\b|^p$", re.IGNORECASE)
_FLAG_NAME = re.compile(r"(?:is|has|use|do|with|return|even|store|save)_", re.IGNORECASE)
_ROW, _TILE = 128, 32


class Given(NamedTuple):
    """What a launch or a configuration shows of one argument."""

    value: Any = NotImplemented
    is_number: bool = False
    is_stride: bool = False
    dtype: str | None = None
    """Of a tensor."""


class _Guess(NamedTuple):
    flag: bool = True
    real: str = "fp32"
    unrolled: int = 2
    other: int = 32


_GUESSES = (_Guess(), _Guess(flag=False), _Guess(unrolled=16, other=1024), _Guess(real="fp16", other=1024))
"""Best first. `tl.dot` needs sides of 16, and a `static_assert` may want a length that whole tiles divide."""


class Signature(NamedTuple):
    types: dict[str, str]
    constants: dict[str, Any]
    options: dict[str, int]
    numbers: dict[str, int | float]
    """The scalars that are not constants of the kernel, but that the launch gives."""
    guessed: list[str]


def find_launch(site: Site, home: Scope, project: Project, tracer: Tracer) -> Origin | None:
    """The first in the kernel's own file, or else in the files beside it."""

    def in_module(module: Scope) -> Iterator[Origin]:
        for call in module.source.calls:
            if kernel := launched_kernel(call):
                for scope in scopes_around(module, call):
                    if any(each.node is site.node for each in tracer.origins(Origin(kernel, scope))):
                        yield Origin(call, scope)

    if launch := next(in_module(home.module), None):
        return launch
    return next((each for module in project.neighbours(rf"\b{site.name}\b") for each in in_module(module)), None)


def read_launch(launch: Origin, names: list[str], project: Project, tracer: Tracer, language: Any) -> dict[str, Given]:
    """`language` is `triton.language`."""
    call, scope = launch
    assert isinstance(call, ast.Call)
    nodes = {item.arg: item.value for item in call.keywords if item.arg}
    for name, node in zip(names, call.args, strict=False):
        if isinstance(node, ast.Starred):
            break
        nodes[name] = node

    def read(facts: Facts) -> dict[str, Any]:
        facts.trust_defaults()
        return {name: facts.value(node, scope) for name, node in nodes.items()} if facts.reaches(call, scope) else {}

    # The case with the fewest options switched off has the most code.
    cases = filter(None, in_each_case(project, read))
    values = min(cases, key=lambda case: sum(each is None or each is False for each in case.values()), default={})
    reader, given = ArgumentReader(tracer), {}
    for name, node in nodes.items():
        value = values.get(name, Unknown(name))
        if isinstance(value, Unknown) and value.name.startswith("triton.language."):
            value = getattr(language, value.name.rpartition(".")[2], NotImplemented)
        elif not is_constant(value):
            value = NotImplemented
        written = " ".join(
            ast.unparse(each.node) for each in tracer.origins(Origin(node, scope)) if isinstance(each.node, ast.expr)
        )
        argument = reader.read(node, scope)
        is_numeric = is_number(values.get(name)) or bool(
            re.fullmatch(r"[\w.]+(?:\.(?:stride|size|numel)\(-?\w*\)|\.shape\[-?\d\])", written)
        )
        given[name] = Given(value, is_numeric, ".stride(" in written, argument.dtype if argument.is_array else None)
    return given


def read_configuration(site: Site, scope: Scope) -> dict[str, Given]:
    """The autotuner's smallest. It compiles fastest, and the addresses are the same in all."""
    configurations = []
    for decorator in site.node.decorator_list:
        if isinstance(decorator, ast.Call) and last_name(decorator.func) == "autotune":
            with contextlib.suppress(Unavailable, AttributeError, TypeError):
                listed = scope.evaluate(keyword(decorator, "configs") or decorator.args[0])
                configurations += [
                    {**each.kwargs, **{name: getattr(each, name, None) for name in _OPTIONS}} for each in listed
                ]

    def load_per_warp(values: Mapping[str, Any]) -> float:
        sizes = (each for name, each in values.items() if isinstance(each, int) and each > 0 and name not in _OPTIONS)
        return float(math.prod(sizes) / (values["num_warps"] or 1))

    return {name: Given(value) for name, value in min(configurations, key=load_per_warp, default={}).items()}


def signatures(kernel: Any, given: Mapping[str, Given], roles: Roles, language: Any) -> Iterator[Signature]:
    """The signatures to try. `kernel` is a JITFunction."""
    for guess in _GUESSES:
        signature = Signature({}, {}, {}, {}, [])
        signature.options.update(
            {name: given[name].value for name in _OPTIONS if isinstance(given.get(name, Given()).value, int)}
        )
        sizes = sum(Role.SIZE in each for each in roles.of.values())
        for parameter in kernel.params:
            name = parameter.name
            known = given.get(name) or Given(parameter.default if parameter.has_default and given else NotImplemented)
            used = roles.of.get(name, set())
            if parameter.is_constexpr and known.value is NotImplemented:
                has_default = parameter.has_default and name not in given
                value = (
                    parameter.default if has_default else _guessed_constant(name, known, roles, sizes, guess, language)
                )
                signature.guessed.append(f"{name}={value}")
                known = Given(value)
            if parameter.is_constexpr or known.value is None or isinstance(known.value, str | tuple):
                signature.types[name], signature.constants[name] = "constexpr", known.value
            elif Role.POINTER in used:
                signature.types[name] = "*" + _element(known.dtype, "i32" if Role.TO_INTEGERS in used else guess.real)
            elif (known.value == 1 and not isinstance(known.value, float | bool)) or (
                known.value is NotImplemented and _is_stride(name, known)
            ):
                signature.types[name], signature.constants[name] = "constexpr", 1
            else:
                signature.types[name] = _scalar(parameter, known, used)
                if isinstance(known.value, int | float):
                    signature.numbers[name] = known.value
        yield signature


def _is_stride(name: str, known: Given) -> bool:
    return known.is_stride or "stride" in name.lower() or bool(re.fullmatch(r"s_\w+|ld[a-z]", name))


def _element(dtype: str | None, otherwise: str) -> str:
    match = re.fullmatch(r"(float|int|uint)(\d+)", dtype or "")
    return {"float": "fp", "int": "i", "uint": "u"}[match[1]] + match[2] if match else otherwise


def _scalar(parameter: Any, known: Given, used: set[Role]) -> str:
    if annotated := getattr(parameter, "annotation_type", ""):
        return str(annotated)
    if isinstance(known.value, int | float):
        return (
            "i1"
            if isinstance(known.value, bool)
            else "fp32"
            if isinstance(known.value, float)
            else "i32"
            if abs(known.value) < 1 << 31
            else "i64"
        )
    return "fp32" if Role.INTEGER not in used and _REAL_NAME.search(parameter.name) else "i32"


def _guessed_constant(name: str, known: Given, roles: Roles, sizes: int, guess: _Guess, language: Any) -> Any:
    used = roles.of.get(name, set())
    if Role.DTYPE in used:
        return language.float32
    if Role.PRECISION in used:
        return "tf32"
    if Role.UNROLLED in used:
        return guess.unrolled
    if Role.SIZE in used:
        return _ROW if sizes == 1 else _TILE
    if _is_stride(name, known):
        return 1
    if name in roles.compared_with and (guess.flag or Role.INTEGER not in used):
        return roles.compared_with[name]
    if Role.INTEGER not in used and (Role.FLAG in used or _FLAG_NAME.match(name)):
        return guess.flag
    return 0.5 if Role.INTEGER not in used and _REAL_NAME.search(name) else guess.other
