"""Compares ptxlint's reading of cubins with nvdisasm's, instruction by instruction.

    python benchmarks/sass_agreement.py [--arch sm_NN ...] FILE.ptx ...

An instruction agrees if both give it the same PTX line, effect and width, or both give it no effect. Run this before
adding an architecture to `sass.ARCHITECTURES`. It needs nvdisasm, which the `test` extra installs.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import click

from ptxlint.toolchain.cubin import read_code
from ptxlint.toolchain.find import tool_candidates
from ptxlint.toolchain.ptxas import PtxasError, make_cubin
from ptxlint.toolchain.sass import ARCHITECTURES, INSTRUCTION_BYTES, Effect, decode

Place = tuple[str, int]
"""Function and offset."""
Reading = tuple[int, Effect | None, int]
"""PTX line, effect and width."""

_LISTING_ROW = re.compile(
    r"^\s*\.section\s+\.text\.(?P<function>[^,]+),"
    r"|^(?P<routine>\S*\$__cuda_\S+):"
    r'|//## File "[^"]*", line (?P<line>\d+)'
    r"|/\*(?P<offset>[0-9a-f]{4,})\*/\s+(?:@(?P<guard>\S+)\s+)?(?P<mnemonic>[\w.]+)(?P<operands>[^;]*);",
    re.MULTILINE,
)
_ACCESSES = {
    **dict.fromkeys(["LDS", "STS", "ATOMS"], Effect.SHARED),
    **dict.fromkeys(["LD", "ST", "LDG", "STG"], Effect.GLOBAL),
    **dict.fromkeys(["LDL", "STL"], Effect.LOCAL),
}
_JUMPS = {
    **dict.fromkeys(["BRA", "BREAK", "CALL", "JMP"], Effect.BRANCH),
    **dict.fromkeys(["EXIT", "RET"], Effect.EXIT),
}
_TABLE_JUMPS = {"BRX", "BRXU", "JMX", "JMXU"}


@dataclass
class Agreement:
    instructions: int = 0
    forms: Counter[str] = field(default_factory=Counter)
    """Instructions with an effect, by mnemonic and width, or by mnemonic and the kind of condition."""
    differences: list[str] = field(default_factory=list)

    def compare(self, cubin: bytes) -> None:
        ours = dict(_read_cubin(cubin))
        for place, reading, form, text in _read_listing(_disassemble(cubin)):
            self.instructions += 1
            if form:
                self.forms[form] += 1
            if (found := ours.pop(place, None)) != reading:
                self.differences.append(f"{place}: {text}: nvdisasm {reading}, ptxlint {found}")
        self.differences += [f"{place}: only ptxlint has {reading}" for place, reading in ours.items()]


def _read_cubin(cubin: bytes) -> list[tuple[Place, Reading]]:
    readings: list[tuple[Place, Reading]] = []
    for name, function in read_code(cubin).items():
        for line, offset, code in function.runs:
            effects = {index: (effect, width) for index, effect, width in decode(code)}
            for index in range(len(code) // INSTRUCTION_BYTES):
                effect, width = effects.get(index, (None, 0))
                readings.append(((name, offset + index * INSTRUCTION_BYTES), (line, effect, width)))
    return readings


def _disassemble(cubin: bytes) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.cubin")
        path.write_bytes(cubin)
        *_, nvdisasm = tool_candidates("nvdisasm")  # The wheel's comes last, and reads what any ptxas 13 writes.
        return subprocess.run([nvdisasm, "-c", "-gp", path], check=True, capture_output=True, text=True).stdout


def _read_listing(listing: str) -> list[tuple[Place, Reading, str, str]]:
    rows = []
    function, line = "", 0
    for row in _LISTING_ROW.finditer(listing):
        if row["function"]:
            function, line = row["function"], 0
        elif row["routine"]:
            line = 0
        elif row["line"]:
            line = int(row["line"])
        elif line:
            effect, width, form = _classify(row["guard"], row["mnemonic"], row["operands"])
            rows.append(((function, int(row["offset"], 16)), (line, effect, width), form, " ".join(row[0].split())))
    return rows


def _classify(guard: str | None, mnemonic: str, operands: str) -> tuple[Effect | None, int, str]:
    name, *modifiers = mnemonic.split(".")
    if guard == "!PT":
        return None, 0, ""
    if name in ("VOTE", "VOTEU"):
        return Effect.VOTE, 0, "VOTE"
    if name in _ACCESSES:
        bits = next((match[1] for text in modifiers if (match := re.fullmatch(r"[US]?(\d+)", text))), "32")
        return _ACCESSES[name], int(bits) // 8, f"{name}.{bits}"
    if name in _TABLE_JUMPS:
        return Effect.BRANCH, 0, name
    predicate = re.match(r"\s*!?(U?P)\d", operands)
    if name in _JUMPS and (guard or predicate):
        return _JUMPS[name], 0, f"{name} {predicate[1]}" if predicate else f"@P {name}"
    return None, 0, ""


@click.command(help=__doc__)
@click.option("--arch", "architectures", multiple=True, default=[f"sm_{number}" for number in ARCHITECTURES])
@click.option("--ptxas")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(architectures: tuple[str, ...], ptxas: str | None, paths: tuple[Path, ...]) -> None:
    failed = False
    for architecture in architectures:
        agreement, modules = Agreement(), 0
        for path in paths:
            try:
                assembly = make_cubin(path.read_text(errors="replace"), arch=architecture, ptxas=ptxas)
            except PtxasError as error:
                click.echo(f"{path}: {error}", err=True)
                continue
            if str(assembly.architecture) == architecture:
                modules += 1
                agreement.compare(assembly.cubin)
        click.echo(
            f"{architecture}: {modules} of {len(paths)} modules, {agreement.instructions} instructions, "
            f"{agreement.forms.total()} with an effect, {len(agreement.differences)} differences"
        )
        click.echo("    " + ", ".join(f"{form}: {count}" for form, count in sorted(agreement.forms.items())))
        for difference in agreement.differences[:10]:
            click.echo(f"    {difference}")
        failed |= bool(agreement.differences) or not agreement.instructions
    sys.exit(failed)


if __name__ == "__main__":
    main()
