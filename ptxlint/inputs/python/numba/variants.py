"""Compiles one kernel: under the signatures that it was given, or else under the best that can be found."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from ....runtime.python.numba.abi import converted, is_array, slots, spelled
from ..evaluate.failures import Rejection, Unavailable
from ..signature import plausible
from ..signature.arguments import Argument
from ..signature.functions import outer_value, parameter_names
from ..signature.guess import Guess
from ..signature.plausible import Mentions, Typing
from ..signature.sizes import with_ranks
from ..signature.usage import Use, find_uses
from ..worker.messages import SeenLaunch
from .backend import Kernel
from .failures import error_places, first_cause, is_unknown_name
from .messages import Build, Compiled
from .rejections import Attempt, for_any_types, for_known_types

MAX_ATTEMPTS = 40
Recorded = tuple[str, Sequence[str], Sequence[str]]
"""From `ptxlint-launches.json`: a kernel's name, the names of its parameters, and their types."""


class Call(NamedTuple):
    """What is known from a launch and the kernel's annotations."""

    arguments: tuple[Argument, ...]
    launches: tuple[SeenLaunch, ...] = ()


class Variants:
    def __init__(
        self, kernel: Kernel, name: str, lookup: Callable[[str], Any] | None = None, attempts: int = MAX_ATTEMPTS
    ) -> None:
        self._kernel = kernel
        self._attempts = attempts
        self._name = name
        self._lookup = lookup or (lambda name: outer_value(kernel.function, name))
        self._parameters = parameter_names(kernel.function)

    def types(self, signature: Any) -> tuple[Any, ...]:
        try:
            types = self._kernel.backend.argument_types(signature, self._lookup)
        except Exception as error:
            advice = "write it as Numba does, such as 'void(float32[::1], int32)'"
            raise Unavailable(f"its signature `{signature}` is not valid: {first_cause(error)}", advice) from None
        named = self._kernel.function.__code__.co_argcount
        if len(self._parameters) > named and not (len(types) == named + 1 and hasattr(types[-1], "types")):
            return (*types[:named], self._kernel.backend.type_named("Tuple", self._lookup)(types[named:]))
        return types

    def declared(
        self, signature: Any, launches: Sequence[SeenLaunch] = (), column_major: Collection[int] = ()
    ) -> Compiled:
        """`column_major` has the positions of the arrays that are passed in F order, which `float32[:, :]` admits."""
        types = self.types(signature)
        text = f"void({', '.join(map(spelled, types))})"
        if len(types) != len(self._parameters):
            cause = f"its signature {text} has {len(types)} types for {len(self._parameters)} parameters"
            raise Unavailable(cause, f"give one each for {', '.join(self._parameters)}")
        try:
            ptx = self._kernel.backend.compile(self._kernel, types)
        except Exception as error:
            rejection = for_known_types(error, self._kernel.function, text)
            advice = "see whether it compiles without ptxlint"
            raise _failure(error, f"Numba cannot compile it as {text}", advice, rejection) from None
        passed = [
            each.copy(layout="F") if position in column_major and is_array(each) and each.layout == "A" else each
            for position, each in enumerate(types)
        ]
        return self._compiled(text, passed, ptx, launches)

    def guessed(
        self, calls: Sequence[Call], mentions: Mentions, recorded: Sequence[Recorded] = ()
    ) -> Iterator[Compiled | Unavailable]:
        """One variant for each distinct call. `mentions` are those of the kernel's module."""
        uses = find_uses(self._kernel.function)
        for call in _distinct(calls):
            try:
                yield from list(self._as_recorded(call, recorded)) or [self._guessed(call, uses, mentions)]
            except Unavailable as failure:
                yield failure

    def _as_recorded(self, call: Call, recorded: Sequence[Recorded]) -> Iterator[Compiled]:
        """Types that the source contradicts, or that no longer compile, are passed over."""
        if all(argument.is_complete for argument in call.arguments):
            return
        for name, parameters, types in recorded:
            is_same_kernel = name == self._kernel.function.__name__ and list(parameters) == list(self._parameters)
            if is_same_kernel and all(map(_admits, call.arguments, types)):
                with contextlib.suppress(Unavailable):
                    compiled = self.declared(f"void({', '.join(types)})", call.launches)
                    assumes = [f"the recorded signature {compiled.signature}", *compiled.assumes]
                    yield compiled._replace(assumes=assumes, has_recorded_types=True)

    def _guessed(self, call: Call, uses: list[Use], mentions: Mentions) -> Compiled:
        typing = plausible.likeliest(call.arguments, mentions)
        guess, ptx = self._search(Guess(call.arguments, uses), typing)
        signature = guess.signature(typing)
        result = self._compiled(signature, self.types(signature), ptx, call.launches)
        if guess.is_certain:
            return result
        builds, tried = [], {signature}
        for candidates in plausible.alternatives(typing, call.arguments, mentions):
            for other in (text for text in map(guess.signature, candidates) if text not in tried):
                tried.add(other)
                if isinstance(attempt := self._attempt(other), str):
                    builds.append(self._build(self.types(other), attempt, call.launches))
                    break
        return result._replace(assumes=[f"the guessed signature {signature}", *result.assumes], alternatives=builds)

    def _search(self, first_guess: Guess, typing: Typing) -> tuple[Guess, str]:
        """Takes a revision whenever it gets Numba to a new error, until one compiles."""
        failed: dict[str, Attempt] = {}

        def attempt(guess: Guess) -> str | Exception:
            signature = guess.signature(typing)
            outcome = self._attempt(signature)
            if not isinstance(outcome, str):
                failed[signature] = Attempt(signature, outcome, guess.ranks == first_guess.ranks)
            return outcome

        guess, outcome, passed = first_guess, attempt(first_guess), set()
        while not isinstance(outcome, str):
            places = error_places(outcome)
            passed.add(tuple(places))
            for revision in guess.revisions(places):
                if revision.signature(typing) not in failed and len(failed) < self._attempts:
                    outcome = attempt(revision)
                    if isinstance(outcome, str) or tuple(error_places(outcome)) not in passed:
                        guess = revision
                        break
            else:
                raise self._given_up(first_guess, list(failed.values()))
        return guess, outcome

    def _given_up(self, guess: Guess, attempts: Sequence[Attempt]) -> Unavailable:
        signature, error, _ = attempts[0]
        if guess.is_certain:
            source = "the types of its launch or annotations"
            rejection = for_known_types(error, self._kernel.function, signature)
        else:
            source = "the guessed signature"
            is_searched = len(attempts) < self._attempts
            rejection = for_any_types(attempts, self._kernel.function, guess.open_lines) if is_searched else None
        advice = f"if that is wrong, give --signature '{self._name}=void(...)' or use `ptxlint run`"
        return _failure(error, f"Numba cannot compile it with {source}, {signature}", advice, rejection)

    def _attempt(self, signature: str) -> str | Exception:
        backend = self._kernel.backend
        try:
            return backend.compile(self._kernel, backend.argument_types(signature, self._lookup))
        except Exception as error:
            return error

    def _build(self, types: Sequence[Any], ptx: str, launches: Sequence[SeenLaunch]) -> Build:
        passed = list(dict.fromkeys(_as_passed(launch, types) for launch in launches))
        return Build(ptx, slots(types, self._kernel.backend.is_mlir), passed)

    def _compiled(self, signature: str, types: Sequence[Any], ptx: str, launches: Sequence[SeenLaunch]) -> Compiled:
        options, build = self._kernel.options, self._build(types, ptx, launches)
        return Compiled(
            name=self._name,
            path=self._kernel.function.__code__.co_filename,
            signature=signature,
            ptx=ptx,
            parameters=self._parameters,
            fastmath=bool(options.get("fastmath")),
            max_registers=options.get("max_registers"),
            slots=build.slots,
            launches=build.launches,
            assumes=["it is built without debug=True"] if options.get("debug") else [],
        )


def _as_passed(launch: SeenLaunch, types: Sequence[Any]) -> SeenLaunch:
    """`launch` with only the arguments that fit `types`. One of another rank is a launch of another overload."""
    pairs = list(zip(launch.shapes, types, strict=False))
    ranks = {position: each.ndim for position, each in enumerate(types) if is_array(each)}
    multiples = tuple(
        (position, factor, axis)
        for position, factor, axis in launch.multiples
        if (position not in ranks if axis is None else axis < ranks.get(position, 0))
    )
    host_sizes = tuple(with_ranks(sizes, ranks) for sizes in launch.host_sizes)
    if len(launch.shapes) != len(types) or any(
        shape is not None and not (is_array(each) and each.ndim == len(shape)) for shape, each in pairs
    ):
        return launch._replace(arguments=(), shapes=(), multiples=multiples, host_sizes=())
    arguments = tuple(map(converted, launch.arguments, types))
    return launch._replace(arguments=arguments, multiples=multiples, host_sizes=host_sizes)


def _admits(known: Argument, spelled: str) -> bool:
    if known.items is not None or "Tuple" in spelled:
        return known.dtype is None and not known.is_array
    dtype, _, axes = spelled.partition("[")
    rank = axes.count(",") + 1 if axes else 0
    return known.dtype in (None, dtype) and known.ndim in (None, rank) and (rank > 0 or not known.is_array)


def _failure(error: BaseException, what: str, advice: str, rejection: Rejection | None) -> Unavailable:
    if isinstance(error, Unavailable):
        return error
    if is_unknown_name(error):
        what = "Numba cannot compile it"
        advice = "correct that name, or use `ptxlint run` if the program defines it as it runs"
    path, line = next(iter(rejection.places if rejection else error_places(error)), ("", 0))
    return Unavailable(f"{what}: {first_cause(error)}", advice, path, line, rejection)


def _distinct(calls: Sequence[Call]) -> list[Call]:
    """A call of which less is known is taken for a better known one that it agrees with."""

    def knowledge(call: Call) -> int:
        return sum((item.dtype is not None) + (item.ndim is not None) + 2 * bool(item.items) for item in call.arguments)

    def agrees(vague: Argument, known: Argument) -> bool:
        if vague.items is not None:
            return len(vague.items) == len(known.items or ()) and all(map(agrees, vague.items, known.items or ()))
        return vague.dtype in (None, known.dtype) and (vague.ndim is None or vague[1:] == known[1:])

    kept: list[Call] = []
    for call in sorted(calls, key=knowledge, reverse=True):
        for index, known in enumerate(kept):
            if all(map(agrees, call.arguments, known.arguments)):
                kept[index] = Call(known.arguments, known.launches + call.launches)
                break
        else:
            kept.append(call)
    return kept
