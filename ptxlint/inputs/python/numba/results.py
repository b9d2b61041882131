"""Turns the worker's messages into what the engine takes."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from ptxlint.core.calls import Declared
from ptxlint.core.language import Language
from ptxlint.core.launch import Part, Slot
from ptxlint.core.settings import Settings
from ptxlint.inputs.python.evaluate.failures import install_advice
from ptxlint.inputs.python.numba.messages import Broken, Build, Compiled
from ptxlint.inputs.python.signature.arguments import dtype_named
from ptxlint.inputs.python.worker.client import as_call, as_launch, common_results
from ptxlint.inputs.python.worker.interpreter import Interpreter
from ptxlint.inputs.python.worker.messages import Message
from ptxlint.inputs.unit import KernelHints, Loaded, Problem, Reached, Remark, Unit
from ptxlint.ptx.names import split_items
from ptxlint.runtime.python.numba.lines import NO_LINES, has_lines

_ENTRY = re.compile(r"\.entry\s+([\w$]+)")


def loaded(input: str, messages: Sequence[Message], interpreter: Interpreter, settings: Settings) -> Iterator[Loaded]:
    compiled = [message for message in messages if isinstance(message, Compiled)]
    signatures = Counter(name for name, _ in {(message.name, message.signature) for message in compiled})
    for kernel in compiled:
        yield _unit(input, kernel, interpreter.ptxas, overloaded=signatures[kernel.name] > 1)
        yield from (Reached(*place) for place in kernel.functions)
    for name in dict.fromkeys(kernel.name for kernel in compiled if not has_lines(kernel.ptx)):
        yield Remark(NO_LINES.format(name))
    yield from (Problem(_toolchain_failure(each, interpreter)) for each in messages if isinstance(each, Broken))
    yield from common_results(input, messages, settings)


def _toolchain_failure(broken: Broken, interpreter: Interpreter) -> str:
    """The message names no input, so that the report says it once."""
    python = f"{interpreter.path} (Python {broken.python}{''.join(f', {each}' for each in broken.versions)})"
    if broken.missing:
        advice = install_advice(f"pip install '{broken.missing}[cu13]'")
        return f"no Numba kernel was checked: {python} does not have {broken.missing}; {advice}"
    return (
        f"no Numba kernel was checked: {python} cannot compile even an empty one ({broken.cause}); "
        "install versions that work together, as ptxlint's `numba` extra does, or name another Python with --python"
    )


def _types(signature: str) -> tuple[str, ...]:
    return tuple(split_items(signature.removeprefix("void(").removesuffix(")")))


def _declared(spelling: str) -> Declared:
    dtype, bracket, _ = spelling.partition("[")
    return Declared(spelling, dtype if dtype_named(dtype) == dtype else "", is_pointer=bool(bracket))


def _unit(input: str, kernel: Compiled, ptxas: str | None, *, overloaded: bool) -> Unit:
    def unit(build: Build) -> Unit:
        hints = KernelHints(
            display_name=kernel.name + (kernel.signature.removeprefix("void") if overloaded else ""),
            parameter_names=tuple(kernel.parameters),
            launches=tuple(map(as_launch, build.launches)),
            calls=tuple(map(as_call, kernel.calls)),
            declared_types=tuple(map(_declared, _types(kernel.signature))),
            slots=tuple(Slot(slot[0], Part(slot[1]), *slot[2:]) for slot in build.slots),
            assumes=tuple(kernel.assumes),
            types=_types(kernel.signature),
            has_recorded_types=kernel.has_recorded_types,
        )
        return Unit(
            input,
            build.ptx,
            name=f"{input}[{kernel.name}].ptx",
            language=Language.NUMBA,
            hints=dict.fromkeys(_ENTRY.findall(build.ptx), hints),
            fast_math_flag="fastmath=True" if kernel.fastmath else None,
            ptxas=ptxas,
            ptxas_options=(f"-maxrregcount={kernel.max_registers}",) if kernel.max_registers else (),
        )

    guess = unit(Build(kernel.ptx, kernel.slots, kernel.launches))
    if not kernel.alternatives:
        return guess
    option = f"--signature {shlex.quote(f'{kernel.name}={kernel.signature}')}"
    return guess._replace(
        alternatives=tuple(unit(Build(*build)) for build in kernel.alternatives),
        settle_with="`ptxlint run`" if kernel.has_guessed_values else option,
        needs_signature=not kernel.has_guessed_values,
    )
