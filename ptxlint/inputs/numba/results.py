"""Turns the worker's messages into what the engine takes."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from ptxlint.core.language import Language
from ptxlint.core.launch import Launch
from ptxlint.core.settings import Settings
from ptxlint.inputs.numba.worker.messages import Compiled, Failed, Message, Noted, Read
from ptxlint.inputs.unit import Dependency, KernelHints, Loaded, Problem, Remark, Unit

_ENTRY = re.compile(r"\.entry\s+([\w$]+)")


def loaded(input: str, messages: Sequence[Message], ptxas: str | None, settings: Settings) -> Iterator[Loaded]:
    compiled = [message for message in messages if isinstance(message, Compiled)]
    signatures = Counter(name for name, _ in {(message.name, message.signature) for message in compiled})
    said: set[Loaded] = set()
    for message in messages:
        item: Loaded | None = None
        match message:
            case Compiled():
                yield _unit(input, message, ptxas, overloaded=signatures[message.name] > 1)
            case Failed() if re.search(settings.kernel or "", message.name):
                item = Problem(_described(input, message))
            case Noted(text, transient):
                item = Remark(text, transient)
            case Read(paths):
                yield from map(Dependency, paths)
        if item and item not in said:
            said.add(item)
            yield item


def shown(path: str) -> str:
    """Relative where that is below the working folder."""
    relative = os.path.relpath(path)
    return path if relative.startswith(os.pardir + os.sep) else relative


def _described(input: str, failure: Failed) -> str:
    def place(path: str, line: int) -> str:
        return f"{input if path == os.path.abspath(input) else shown(path)}:{line}"

    own = place(failure.path, failure.line)
    other = place(failure.cause_path, failure.cause_line) if failure.cause_path else own
    cause = failure.cause if other == own else f"{failure.cause} (at {other})"
    return f"{own}: kernel `{failure.name}` was not checked: {cause}; {failure.advice}"


def _unit(input: str, kernel: Compiled, ptxas: str | None, *, overloaded: bool) -> Unit:
    hints = KernelHints(
        display_name=kernel.name + (kernel.signature.removeprefix("void") if overloaded else ""),
        parameter_names=tuple(kernel.parameters),
        launches=tuple(Launch((x, y, z)) for x, y, z in kernel.blocks),
        assumes=tuple(kernel.assumes),
    )

    def unit(text: str) -> Unit:
        return Unit(
            input,
            text,
            name=f"{input}[{kernel.name}].ptx",
            language=Language.NUMBA,
            hints=dict.fromkeys(_ENTRY.findall(text), hints),
            fast_math_flag="fastmath=True" if kernel.fastmath else None,
            ptxas=ptxas,
            ptxas_options=(f"-maxrregcount={kernel.max_registers}",) if kernel.max_registers else (),
        )

    settle_with = f"--signature {shlex.quote(f'{kernel.name}={kernel.signature}')}" if kernel.alternatives else None
    settle_with = "`ptxlint run`" if kernel.has_guessed_values else settle_with
    return unit(kernel.ptx)._replace(alternatives=tuple(map(unit, kernel.alternatives)), settle_with=settle_with)
