"""Kernel names as people know them."""

from ptxlint.core.finding import Finding
from ptxlint.core.report import Report
from ptxlint.ptx.names import instance_name, without_final_group

_LONGEST_NAME = 60


def short_name(display_name: str) -> str:
    """`void ns::scale<float>(float*, int)` gives `ns::scale<float>`. Long template arguments become `<...>`."""
    name = instance_name(display_name)
    if len(name) > _LONGEST_NAME and (template := without_final_group(name, "<", ">")) != name:
        return f"{template}<...>"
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
