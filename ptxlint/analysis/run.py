"""One execution of a kernel, and which of the kernel's instructions each of the executor's sites is.

The executor runs the PTX as it is written, and the analyses see it with its calls inlined. A site is matched by its
line and its opcode. So an instruction of a function that is called twice has two copies, which share one site and its
counts, and one of a function that is called through a pointer has none.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Analysed, Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.block import legal_block
from ptxlint.core.finding import Frame
from ptxlint.execute.results import Execution, Site
from ptxlint.inputs.observed import Observed
from ptxlint.ptx.model import Instruction

_NOT_EXECUTED = Execution("stopped", None, "", 0, 0, 0, (), (), (), (), ())
_Key = tuple[int, str]


class Run(Analysed):
    is_real = True
    """False if the inputs were invented."""

    def __init__(self, kernel: Kernel, observed: Observed, typical: Launched | None = None) -> None:
        self.kernel = kernel
        self._typical = typical
        self.observed = observed
        self.launch = observed.launch
        self.execution = observed.execution or _NOT_EXECUTED
        """It is empty if the launch was refused."""

    @cached_property
    def launched(self) -> Launched:
        """The kernel under this launch, for the facts that hold with its block."""
        return Launched(self.kernel, self.launch, legal_block(self.launch.block) or (1, 1, 1))

    @property
    def typical(self) -> Launched:
        """The kernel under this block with any sizes, as `check` sees it. It explains a cost, and never decides one."""
        return self._typical or self.launched

    @cached_property
    def parameter_bytes(self) -> Mapping[str, bytes]:
        """By the parameters' names in the PTX."""
        names = (parameter.name for parameter in self.kernel.function.parameters)
        return dict(zip(names, self.observed.parameters, strict=False))

    def is_given(self, source: Value) -> bool:
        """False for an input of the kernel that was invented."""
        return True

    def repeats(self, block: Block) -> float:
        """Returns how many runs of the block each counted one stands for: more than 1 in a loop that was cut."""
        return 1

    def position(self, site: Site) -> Instruction | Frame | None:
        """Where to report a fault at `site`. None stands for the whole kernel."""
        return self.instruction(site) or dict(self.observed.frames_elsewhere).get(site)

    def instruction(self, site: Site) -> Instruction | None:
        """None if it is in another module."""
        copies = self.copies(site)
        if len(copies) == 1 or (copies and not _has_line(copies[0])):
            return copies[0]
        if site.module != self._module:
            return None
        # Which call it was is not known, so none is named.
        return self.kernel.once(_Written).instruction(site) or next(iter(copies), None)

    def copies(self, site: Site) -> Sequence[Instruction]:
        """Those in the kernel's inlined body, without the ones whose call this launch did not reach."""
        if site.module != self._module:
            return ()
        copies = self.kernel.once(_Inlined).copies.get(site.key, ())
        return [copy for copy in copies if self._is_called(copy)] if len(copies) > 1 else copies

    def values(self, site: Site) -> list[Value]:
        """What its copies compute or do. A `mov` has none."""
        values = self.kernel.once(_Inlined).values
        return [value for copy in self.copies(site) for value in values.get(copy, ())]

    def accesses(self, site: Site) -> list[Access]:
        """An asynchronous copy has two for each copy: its load, then its store."""
        return [access for value in self.values(site) for access in self.kernel.accesses_of.get(value, ())]

    def site(self, instruction: Instruction) -> Site | None:
        """None if no thread reached it."""
        site = self._reached.get(_key(instruction))
        return site if site and self._is_called(instruction) else None

    def has_reached(self, instruction: Instruction) -> bool:
        return instruction.line in self._reached_lines and self._is_called(instruction)

    def _is_called(self, instruction: Instruction) -> bool:
        return self.kernel.once(_Inlined).callers.get(instruction, instruction.line) in self._reached_lines

    @cached_property
    def _module(self) -> int:
        name = self.kernel.function.name
        return next((site.module for site in self.execution.reached if site.function == name), 0)

    @cached_property
    def _reached(self) -> Mapping[_Key, Site]:
        module = self._module
        return {site.key: site for site in self.execution.reached if site.module == module}

    @cached_property
    def _reached_lines(self) -> set[int]:
        module = self._module
        return {site.line for site in self.execution.reached if site.module == module}


class _Inlined:
    """Indexes the kernel's inlined body, once for all of its launches."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.copies: dict[_Key, list[Instruction]] = defaultdict(list)
        self.callers: dict[Instruction, int] = {}
        """For a callee's instruction, the line of the kernel's own that comes just before the call."""
        function, last_own = kernel.function, None
        for instruction in kernel.body.instructions:
            self.copies[_key(instruction)].append(instruction)
            if function.line <= instruction.line <= function.end_line:
                last_own = instruction
            elif last_own is not None:
                self.callers[instruction] = last_own.line

    @cached_property
    def values(self) -> Mapping[Instruction, list[Value]]:
        values = defaultdict(list)
        for value in self._kernel.ssa.values:
            if value.instruction is not None:
                values[value.instruction].append(value)
        return values


class _Written:
    """The module's functions as they are written, each read when a site in it is first asked for."""

    def __init__(self, kernel: Kernel) -> None:
        self._functions = kernel.module.functions
        self._bodies: dict[str, dict[_Key, Instruction]] = {}

    def instruction(self, site: Site) -> Instruction | None:
        if site.function not in self._bodies and site.function in self._functions:
            instructions = self._functions[site.function].read_body().instructions
            self._bodies[site.function] = {_key(instruction): instruction for instruction in reversed(instructions)}
        return self._bodies.get(site.function, {}).get(site.key)


def _key(instruction: Instruction) -> _Key:
    return instruction.line, instruction.opcode.text


def _has_line(instruction: Instruction) -> bool:
    return instruction.location is not None and instruction.location.line != 0
