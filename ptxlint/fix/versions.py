"""The kernels whose code an edit changes, each as it is before the edit and after it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.finding import Frame
from ptxlint.core.launch import Launch
from ptxlint.core.overlay import overlaid, overlay
from ptxlint.core.settings import Settings
from ptxlint.engine.check.context import Context
from ptxlint.engine.schedule.memo import Memo
from ptxlint.execute.slices import kernel_alone
from ptxlint.inputs.unit import Unit
from ptxlint.ptx.model import Function, Instruction
from ptxlint.ptx.names import instance_name


class Version:
    """One kernel, under the overlay that held when this was made."""

    def __init__(self, context: Context, function: Function) -> None:
        self._context, self._function, self._overlay = context, function, overlaid()
        self.name = instance_name(context.display_name(function))

    @cached_property
    def kernel(self) -> Kernel:
        return self._context.kernel(self._function)

    @cached_property
    def launches(self) -> list[Launched]:
        """The launches under which the rules judge the kernel: found, stated, recorded or guessed."""
        return [guesses.first for guesses in self._context.judged_launches(self.kernel).judged]

    @cached_property
    def found_launches(self) -> Sequence[Launch]:
        """The launches that the host code shows."""
        with overlay(self._overlay):
            return self._context.launches(self._function)

    def frames(self, instruction: Instruction) -> Sequence[Frame]:
        place = instruction.location and self._context.places.of_location(instruction.location)
        return place.frames if place else ()

    def code(self) -> object:
        """Equal for two versions that differ only in their line numbers."""
        module = kernel_alone(self._context.module, self._function, self._function.read_body())
        bodies = [function.read_body() for _, function in sorted(module.functions.items())]
        scopes = (module.variables, *(body.variables for body in bodies))
        return (
            {variable._replace(line=0) for scope in scopes for variable in scope.values()},
            [(parameter.size, parameter.alignment) for parameter in self._function.parameters],
            [body.labels for body in bodies],
            [(step.guard, step.opcode.text, step.operands) for body in bodies for step in body.instructions],
        )


def changed_kernels(
    inputs: Mapping[str, Settings], contents: Mapping[str, bytes], memo: Memo
) -> Iterator[tuple[Version, Version]]:
    """`contents` are the edited files. Each input must have as many kernels with them as without."""
    for path, settings in inputs.items():
        before = _versions(path, settings, memo)
        with overlay(contents):
            after = _versions(path, settings, memo)
        yield from ((old, new) for old, new in zip(before, after, strict=True) if old.code() != new.code())


def _versions(path: str, settings: Settings, memo: Memo) -> list[Version]:
    contexts = [Context(item, settings) for item in memo.load(path, settings) if isinstance(item, Unit)]
    versions = [Version(context, function) for context in contexts for function in context.functions]
    return sorted(versions, key=lambda version: version.name)
