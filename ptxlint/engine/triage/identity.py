"""What makes a finding the same finding in another revision, checkout or compiler: its code, never its position.

Committed baselines hold these values, so how they are computed must not change.
"""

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
from ptxlint.core.sources import Sources
from ptxlint.source.regions import Region, region_at, regions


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
        self._regions: dict[str, list[Region]] = {}

    def identity(self, finding: Finding) -> Identity:
        region = None if finding.in_ptx else self.region(finding.frame)
        if region is None:
            # A module's place in its library may change, and so may the types that a compiler gives an opcode.
            path = re.sub(r"\[\d+\]", "", self.path(finding.path))
            return Identity(
                path, min(self._kernels(finding), default=""), finding.rule, finding.opcode.partition(".")[0]
            )
        return Identity(
            self.path(finding.path), self.function_name(finding.frame), finding.rule, region.outline.code(finding.line)
        )

    def context(self, finding: Finding) -> str:
        """A digest that separates findings of one identity, while the code around them is unchanged."""
        region = None if finding.in_ptx else self.region(finding.frame)
        if region is None:
            return digest([re.sub(r"[%$][\w$]+|\s", "", text) for _, text in finding.ptx_excerpt])[:8]
        around = [region.outline.code(region.outline.code_from(finding.line + step, step)) for step in (-1, 1)]
        return digest(code.replace(" ", "") for code in [*around, *map(self._code, finding.inlined_at)])[:8]

    def kernels(self, finding: Finding) -> tuple[str, ...]:
        """Their names without namespaces and template arguments, as the source declares them."""
        return tuple(sorted({name.rpartition("::")[2] for name in self._kernels(finding)}))

    def path(self, path: str) -> str:
        """From the root. A file outside it, such as a toolkit's header, goes by its name alone."""
        path = path.replace("\0", "")
        return relative_to(path, self.root) or f".../{os.path.basename(path)}"

    def function_name(self, frame: Frame) -> str:
        region = self.region(frame)
        function = region and region.outline.function_at(frame.line)
        return function.name if function else ""

    def regions(self, path: str) -> list[Region]:
        if path not in self._regions:
            self._regions[path] = regions(path, self._sources)
        return self._regions[path]

    def region(self, frame: Frame) -> Region | None:
        """None if the file cannot be read. PTX that is older than its source may name a line past the end."""
        in_file = self.regions(frame.path)
        return region_at(in_file, frame.line) or next(iter(in_file), None)

    def _kernels(self, finding: Finding) -> Iterator[str]:
        return (_bare_name(self._kernel_names.get(name, name)) for name in finding.kernels)

    def _code(self, frame: Frame) -> str:
        region = self.region(frame)
        return region.outline.code(frame.line) if region else ""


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
