"""What makes a finding the same finding in another revision, checkout or compiler: its code, never its position."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ptxlint.core.finding import Finding, Frame
from ptxlint.core.paths import relative_to
from ptxlint.core.report import CheckedKernel
from ptxlint.core.sources import Sources, suffix
from ptxlint.source.outline import Outline


class Identity(NamedTuple):
    """Findings on identical lines of one function share one, so a baseline counts them."""

    path: str
    function: str
    rule: str
    code: str

    def key(self) -> "Identity":
        return self._replace(code=self.code.replace(" ", ""))


class Identifier:
    def __init__(self, root: str, source_roots: Iterable[str], kernels: Iterable[CheckedKernel]) -> None:
        self.root = root
        self._sources = Sources([root, *source_roots])
        self._kernel_names = {kernel.name: kernel.display_name for kernel in kernels}
        self._outlines: dict[str, Outline | None] = {}

    def identity(self, finding: Finding) -> Identity:
        outline = None if finding.in_ptx else self._outline(finding.path)
        if outline is None:
            # A module's place in its library may change, and so may the types that a compiler gives an opcode.
            path = re.sub(r"\[\d+\]", "", self.path(finding.path))
            kernel = min((_bare_name(self._kernel_names.get(name, name)) for name in finding.kernels), default="")
            return Identity(path, kernel, finding.rule, finding.opcode.partition(".")[0])
        function = outline.function_at(finding.line)
        return Identity(
            self.path(finding.path), function.name if function else "", finding.rule, outline.code(finding.line)
        )

    def context(self, finding: Finding) -> str:
        """Tells apart findings of one identity, for as long as the code around them stands."""
        outline = None if finding.in_ptx else self._outline(finding.path)
        if outline is None:
            return digest([re.sub(r"[%$][\w$]+|\s", "", text) for _, text in finding.ptx_excerpt])[:8]
        around = [Frame(finding.path, outline.code_from(finding.line + step, step)) for step in (-1, 1)]
        return digest([self._code(frame) for frame in [*around, *finding.inlined_at]])[:8]

    def path(self, path: str) -> str:
        """From the root. A file outside it, such as a toolkit's header, goes by its name alone."""
        path = path.replace("\0", "")
        return relative_to(path, self.root) or f".../{os.path.basename(path)}"

    def _code(self, frame: Frame) -> str:
        outline = self._outline(frame.path)
        return outline.code(frame.line).replace(" ", "") if outline else ""

    def _outline(self, path: str) -> Outline | None:
        if path not in self._outlines:
            lines = self._sources.lines(path)
            self._outlines[path] = Outline("\n".join(lines), suffix(path)) if lines else None
        return self._outlines[path]


def with_fingerprints(findings: Sequence[Finding], identifier: Identifier) -> Iterator[Finding]:
    """No two are equal, since GitLab shows findings with equal fingerprints as one."""
    seen: Counter[Identity] = Counter()
    for finding in findings:
        key = identifier.identity(finding).key()
        seen[key] += 1
        yield replace(finding, fingerprint=digest([*key, str(seen[key])])[:20])


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def _bare_name(display_name: str) -> str:
    """Without the arguments, template arguments and return type, so that another instance is the same kernel."""
    name, nested = display_name, 1
    while nested:
        name, nested = re.subn(r"<[^<>()]*>|\([^()]*\)", "", name)
    return name.strip().rpartition(" ")[2].strip(":") or display_name
