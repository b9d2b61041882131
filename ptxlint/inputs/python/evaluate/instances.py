"""Stands in for `self`, so that a method can be drawn on with no constructor being run."""

from __future__ import annotations

import dataclasses
from typing import Any

from .classes import (
    Construction,
    Follow,
    assignments,
    bodies_of,
    construction_of,
    field_argument,
    is_placeholder,
    subclasses,
)
from .scopes import MISSING, Scope, UnknownArgument
from .source import END


class UnknownAttribute(UnknownArgument, AttributeError):
    """`hasattr` and `getattr` with a default go on working."""


class Instance:
    def __init__(self, method: Scope, follow: Follow) -> None:
        self.__method = method
        self.__follow = follow

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        method, follow = self.__method, self.__follow
        assert method.parent
        made = construction_of(method, follow)
        value = _attribute(self, made, name, method)
        # A base class may leave the attribute to those that derive from it.
        for body in subclasses(method.parent, follow) if value is MISSING and not made.call else ():
            if (value := _attribute(self, Construction(bodies_of(body, follow), None), name, method)) is not MISSING:
                break
        if value is MISSING:
            raise UnknownAttribute(method.parent, name, f"`self.{name}`")
        return value


class _Super:
    def __init__(self, instance: Instance, bodies: list[Scope], first: int) -> None:
        self.__arguments = instance, bodies, first

    def __getattr__(self, name: str) -> Any:
        instance, bodies, first = self.__arguments
        if (value := _member(instance, bodies, name, first)) is MISSING:
            raise UnknownAttribute(bodies[0], name, f"`super().{name}`")
        return value


def _attribute(instance: Instance, made: Construction, name: str, method: Scope) -> Any:
    found = [(step, scope) for step, scope, _ in assignments(made, name, method) if not scope.is_running(step)]
    for step, scope in sorted(found, key=lambda each: is_placeholder(each[0])):
        if scope.reaches(step, name, END):
            scope.run(step.node)
            return vars(scope.value(str(scope.instance_name)))[name]
    for body in made.bodies:
        if (value := body.stated(name)) is not MISSING:
            return value
    if argument := field_argument(made, name):
        return argument.scope.evaluate(argument.node)  # type: ignore[arg-type]
    return _member(instance, made.bodies, name, 0)


def _member(instance: Instance, bodies: list[Scope], name: str, first: int) -> Any:
    for index, body in list(enumerate(bodies))[first:]:
        if body.binds(name):
            # A method that is defined by itself has no class for the real `super()` to start from.
            body.namespace["super"] = lambda *_, index=index: _Super(instance, bodies, index + 1)
            value = body.value(name)
            if isinstance(value, dataclasses.Field):
                if value.default_factory is not dataclasses.MISSING:
                    return value.default_factory()
                return MISSING if value.default is dataclasses.MISSING else value.default
            if hasattr(value, "__set_name__"):
                value.__set_name__(Instance, name)
            return value.__get__(instance, Instance) if hasattr(value, "__get__") else value
    return MISSING
