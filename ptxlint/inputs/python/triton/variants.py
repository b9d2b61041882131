"""Compiles one Triton kernel: once for each distinct launch, and for each side of the flags that had to be guessed."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..decorated.messages import Compiled, Entry, SeenOffset
from ..worker.messages import SeenLaunch
from .arguments import GUESSES, Guess, Signature, Signatures
from .launches import Arguments, Reading

MOST_VARIANTS = 16
"""Each takes Triton a second or more."""
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_MOST_NAMED = 4
_SETTLE = "a launch that gives its constants and its tensors' dtypes"


@dataclass
class _Variant:
    signature: Signature
    ptx: str
    alternatives: list[tuple[Signature, str]]
    reading: Reading
    """The first of its launches, under which the alternatives are judged."""
    launches: list[SeenLaunch] = field(default_factory=list)


class Variants:
    def __init__(self, triton: Any, kernel: Any, name: str, capability: int) -> None:
        """`kernel` is a JITFunction."""
        self._triton = triton
        self._kernel = kernel
        self._name = name
        self._target = importlib.import_module("triton.backends.compiler").GPUTarget("cuda", capability, 32)
        self._attempts: dict[str, str | Exception] = {}
        self._variants: dict[str, _Variant] = {}
        self.rejected: list[tuple[Signature, Exception]] = []
        """The first guess for each launch that compiles under none."""
        self.left_out: list[str] = []
        """Each completes the sentence "it is not checked ..."."""

    def add(self, signatures: Signatures, other_configurations: list[Arguments], reading: Reading) -> None:
        """Takes one launch."""
        first = signatures.under(GUESSES[0])
        if len(self._variants) >= MOST_VARIANTS and first.key not in self._attempts:
            self.left_out.append(f"past the first {MOST_VARIANTS} sets of constants and types that its launches give")
            return
        guess = next((guess for guess in GUESSES if self._keep(signatures, guess, other_configurations, reading)), None)
        if guess is None:
            error = self._attempt(first)
            assert isinstance(error, Exception)
            self.rejected.append((first, error))
            return
        for turn in range(guess.turn + 1, signatures.turns(first)):
            if not self._keep(signatures, other := guess._replace(turn=turn), other_configurations, reading):
                guessed = ", ".join(signatures.under(other).guessed)
                self.left_out.append(f"for the guessed constants {guessed}, which Triton rejects")

    def compiled(self, offsets: list[SeenOffset]) -> Iterator[Compiled]:
        folder = os.path.dirname(self._triton.__file__)
        for variant in self._variants.values():
            yield Compiled(
                variant.ptx,
                [self._entry(variant.signature, variant.ptx, variant.launches, offsets)],
                folder,
                ptxas=os.path.join(folder, "backends", "nvidia", "bin", "ptxas"),
                alternatives=[
                    (ptx, [self._entry(other, ptx, [_launch(other, variant.reading)], offsets)])
                    for other, ptx in variant.alternatives
                ],
                settle_with=_SETTLE,
            )

    def _keep(
        self, signatures: Signatures, guess: Guess, other_configurations: list[Arguments], reading: Reading
    ) -> bool:
        signature = signatures.under(guess)
        ptx = self._attempt(signature)
        if isinstance(ptx, Exception):
            return False
        if signature.key not in self._variants:
            others = [*_doubts(signatures, guess, ptx)]
            others += (
                Signatures(self._kernel, given, self._triton.language).under(guess) for given in other_configurations
            )
            builds = ((other, self._attempt(other)) for other in others if other.key != signature.key)
            alternatives = [(other, text) for other, text in builds if isinstance(text, str)]
            self._variants[signature.key] = _Variant(signature, ptx, alternatives, reading)
        self._variants[signature.key].launches.append(_launch(signature, reading))
        return True

    def _attempt(self, signature: Signature) -> str | Exception:
        if signature.key not in self._attempts:
            try:
                self._attempts[signature.key] = self._compile(signature)
            except Exception as error:
                self._attempts[signature.key] = error
        return self._attempts[signature.key]

    def _compile(self, signature: Signature) -> str:
        attributes = {leaf.path: [["tt.divisibility", 16]] for leaf in signature.passed if leaf.is_aligned}
        source = self._triton.compiler.ASTSource(self._kernel, signature.types, signature.constants, attributes)
        ptx = self._triton.compile(source, target=self._target, options=signature.options).asm["ptx"]
        # Within a load or a store that takes several lines of assembly, the source line goes up by one with each.
        return _INLINE_ASSEMBLY.sub(lambda block: re.sub(r"(?m)^\s*?\.loc\s.*", "", block[0]), ptx)

    def _entry(self, signature: Signature, ptx: str, launches: list[SeenLaunch], offsets: list[SeenOffset]) -> Entry:
        entry = re.search(r"\.entry\s+([\w$]+)\s*\(([^)]*)", ptx)
        assert entry
        names = [leaf.name for leaf in signature.passed]
        names += ["scratch"] * (entry[2].count(".param") - len(names))
        guessed = signature.guessed[:_MOST_NAMED]
        if others := signature.guessed[_MOST_NAMED:]:
            guessed.append(f"and {len(others)} more")
        assumes = [f"the guessed constants {', '.join(guessed)}"] if guessed else []
        return Entry(entry[1], self._name, names, assumes, list(dict.fromkeys(launches)), offsets)


def _doubts(signatures: Signatures, guess: Guess, ptx: str) -> Iterator[Signature]:
    """Other guesses under which a finding might go. Each costs a compile, so only where the guess could raise one."""
    if signatures.has_open_factor():
        # With these unknown, the analysis tells an increment, which may well be 1, from a row's pitch.
        yield signatures.under(guess._replace(has_constant_strides=False, has_constant_factors=False))
    if ".f64" in ptx:
        yield signatures.under(guess._replace(real="fp64"))


def _launch(signature: Signature, reading: Reading) -> SeenLaunch:
    """A guessed constant may be a flag that says whether the tiles fit, so the grid's formulas are then left out."""
    values = (leaf.value for leaf in signature.passed)
    constants = {leaf.name: leaf.value for leaf in signature.leaves if leaf.path in signature.constants}
    launch = reading.formulas({} if signature.guessed else constants, [leaf.name for leaf in signature.passed])
    return launch._replace(
        arguments=tuple(value if isinstance(value, int | float) else None for value in values),
        host_sizes=() if signature.guessed else launch.host_sizes,
    )
