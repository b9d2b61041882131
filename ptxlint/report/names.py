"""Kernel names as people know them."""

from ptxlint.core.finding import Finding
from ptxlint.core.phrases import listed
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
        return listed(self.of(finding), most=3)
