"""Kernel names as people know them."""

from ptxlint.core.finding import Finding
from ptxlint.core.report import Report

_LONGEST_NAME = 60


def short_name(display_name: str) -> str:
    """`void ns::scale<float>(float*, int)` gives `ns::scale<float>`. Long template arguments become `<...>`."""
    name = display_name.replace("(anonymous namespace)::", "").removeprefix("void ")
    name = _without_final_group(name, "(", ")")
    if len(name) > _LONGEST_NAME and (template := _without_final_group(name, "<", ">")) != name:
        return f"{template}<...>"
    return name


def _without_final_group(name: str, opening: str, closing: str) -> str:
    if name.endswith(closing):
        depth = 0
        for index in range(len(name) - 1, 0, -1):
            depth += (name[index] == closing) - (name[index] == opening)
            if depth == 0:
                return name[:index]
    return name


class KernelNames:
    def __init__(self, report: Report) -> None:
        self._display_names = {kernel.name: kernel.display_name for kernel in report.kernels}

    def of(self, finding: Finding) -> list[str]:
        """The short names of the kernels that have the finding, each once."""
        return list(dict.fromkeys(short_name(self._display_names.get(name, name)) for name in finding.kernels))

    def phrase(self, finding: Finding) -> str:
        """`a`, `a and b`, or `a, b and 3 more`."""
        names = self.of(finding)
        return listed(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"])


def listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
