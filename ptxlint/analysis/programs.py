"""Runs one case of a kernel on the executor."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from math import prod

from ptxlint.analysis.cases.case import Case
from ptxlint.analysis.cases.grids import block_number, blocks_of, grid_of, shared_bytes_of
from ptxlint.analysis.cases.inputs import Inputs
from ptxlint.analysis.cases.loops import BoundedLoop
from ptxlint.analysis.cases.uses import accumulations
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.dependence import FETCHES
from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.gpu import warp_count
from ptxlint.execute.binding import Device
from ptxlint.execute.controls import Controls, LoopExit, Watch
from ptxlint.execute.results import Execution, Site
from ptxlint.execute.slices import kernel_alone
from ptxlint.execute.translate import Linked
from ptxlint.ptx.model import Instruction, Variable
from ptxlint.ptx.opcodes import Kind, opcode

_STEPS_FOR_LOOPS = 120_000
_STEPS_FOR_AN_INSTRUCTION = 4
"""Each warp that runs gets this many steps for each instruction of the program."""


class Program:
    """A kernel as the executor takes it. It is translated once, for all its cases."""

    def __init__(self, kernel: Kernel, beside: "Program | None" = None) -> None:
        """`beside` is another version of the kernel, whose device and arrays this one shares."""
        self._kernel = kernel
        body = kernel.function.read_body() if kernel.callees or kernel.values_of("call") else kernel.body
        try:
            self._linked = Linked([kernel_alone(kernel.module, kernel.function, body)], has_sparse_variables=True)
            self._linked.image()
            self._sites = self._linked.program(kernel.function.name).sites
        except InputError as error:
            raise LimitError(f"it cannot be executed: {error}") from None
        self._numbers: dict[tuple[int, str], list[int]] = defaultdict(list)
        for number, site in enumerate(self._sites):
            self._numbers[site.key].append(number)
        self._prints = self._sites_of(call for call in kernel.values_of("call") if call.name == "vprintf")
        """Nobody reads what a case prints."""
        self._replaced = self._prints | self._sites_of(_needing_real_arguments(kernel))
        self._accumulations = sorted(self._sites_of(kernel.once(accumulations)))
        self.passed_over: list[Site] = []
        """The instructions that the executor lacks, of those that some case has reached."""
        self.device: Device = beside.device if beside else Device()
        self._module = self.device.load(self._linked)
        self._arrays: dict[tuple[Hashable, int], int] = beside._arrays if beside else {}
        self.initial_bytes = {
            start: self.device.read(start, size) for start, size in self.initialised_variables().values()
        }

    def reserve(self, key: Hashable, size: int) -> int:
        """Returns the address of a sparse array. It is the same in every case."""
        if (key, size) not in self._arrays:
            self._arrays[key, size] = self.device.reserve(size)
        return self._arrays[key, size]

    def execute(
        self,
        launched: Launched,
        case: Case,
        inputs: Inputs,
        bounds: Mapping[BoundedLoop, int],
        watches: Mapping[Value, Watch],
        preloaded: bytes = b"",
    ) -> Execution:
        """`bounds` has each loop's most iterations. The device keeps what the case wrote, until the next."""
        grid, blocks = grid_of(launched, case), blocks_of(launched, case)
        controls = Controls(
            blocks=[block_number(block, grid) for block in blocks],
            sources={site: sources for load, sources in inputs.sources.items() for site in self._of(load.instruction)},
            loops=[list(self._exits(bounded, most)) for bounded, most in bounds.items()],
            replaced=self._replaced,
            changing=self._accumulations,
            watches={site: watch for value, watch in watches.items() for site in self._of(value.instruction)},
        )
        warps = len(blocks) * warp_count(prod(launched.shape))
        self.device.rewind()
        self.device.preload(preloaded)
        for address, initial in self.initial_bytes.items():
            self.device.write(address, initial)
        return self._module.launch(
            self._kernel.function.name,
            grid,
            launched.shape,
            inputs.parameters,
            shared_bytes_of(launched),
            counted_blocks=case.is_counted,
            most_steps=case.effort * (_STEPS_FOR_LOOPS + _STEPS_FOR_AN_INSTRUCTION * warps * len(self._sites)),
            is_cooperative=True,
            controls=controls,
        )

    def shared_offset(self, variable: Variable) -> int:
        """Returns where a shared variable starts in its block's shared memory."""
        offsets = self._linked.program(self._kernel.function.name).shared_offsets
        return offsets.get(None if variable.is_dynamic_shared else variable.name, 0)

    def pass_over(self, site: Site) -> bool:
        """From now on, runs no instruction with this opcode, which the executor lacks. False if that cannot help."""
        code = opcode(site.opcode)
        alike = {
            number
            for number, other in enumerate(self._sites)
            if other is site or (other.opcode == site.opcode and code.kind is not Kind.CALL)
        }
        if code.kind is Kind.CONTROL or site.opcode == "entry" or alike <= self._replaced:
            return False
        self._replaced |= alike
        self.passed_over.append(site)
        return True

    def has_passed_over(self, execution: Execution) -> bool:
        """True if it came to an instruction that was not run. A `printf` does not count, since it changes nothing."""
        return not {self._sites[number] for number in self._replaced - self._prints}.isdisjoint(execution.reached)

    def sparse_arrays(self) -> dict[Hashable, tuple[int, int]]:
        """Returns the address and size of each reserved array, and of each variable that has no initialiser."""
        arrays: dict[Hashable, tuple[int, int]] = {key: (start, key[1]) for key, start in self._arrays.items()}
        for name, variable in self._linked.modules[0].variables.items():
            if variable.space in ("global", "const") and not variable.initializer:
                arrays[name] = self._module.address_of(name), variable.size
        return arrays

    def initialised_variables(self) -> dict[Hashable, tuple[int, int]]:
        """Returns the address and size of each writable variable that has an initialiser, by its name."""
        return {
            name: (self._module.address_of(name), variable.size)
            for name, variable in self._linked.modules[0].variables.items()
            if variable.space == "global" and variable.initializer and variable.size
        }

    def _sites_of(self, values: Iterable[Value]) -> set[int]:
        return {site for value in values for site in self._of(value.instruction)}

    def _exits(self, bounded: BoundedLoop, most_iterations: int) -> Iterator[LoopExit]:
        for block in bounded.exits:
            leaves_if_guard_holds = block.successors[block.jumping_side] not in bounded.loop
            for site in self._of_branch(block.branch):
                yield LoopExit(site, leaves_if_guard_holds, most_iterations if block in bounded.usual_exits else 0)

    def _of_branch(self, branch: Instruction | None) -> list[int]:
        """Its guard tells a branch from the others on its line, unless inlining has renamed that."""
        guarded = [number for number in self._of(branch) if self._sites[number].guard]
        return [number for number in guarded if branch and self._sites[number].guard == branch.guard] or guarded

    def _of(self, instruction: Instruction | None) -> Sequence[int]:
        """An instruction that inlining made has no site, and those on one line of the PTX may have several."""
        if instruction is None:
            return ()
        if instruction.opcode.name == "call":
            return self._numbers.get((instruction.line, "call.uni"), ()) or self._numbers[instruction.line, "call"]
        return self._numbers.get((instruction.line, instruction.opcode.text), ())


def _needing_real_arguments(kernel: Kernel) -> Iterator[Value]:
    """A texture's handle cannot be invented, and an invented function pointer leads nowhere."""
    yield from kernel.values_of(*FETCHES, "sust", "sured")
    yield from (call for call in kernel.values_of("call") if call.name.startswith("%"))
