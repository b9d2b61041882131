"""Tie machine instructions to source lines, and rewrite a kernel so that every divergence in it is counted."""

import io
import re
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile

INSTRUCTION_BYTES = 16
CONDITIONAL_BRANCH = re.compile(r"\s*@(!?%\w+)\s+bra\b")
CONDITIONAL_SASS = re.compile(r"@!?U?P\d\s+(BRA|EXIT)\b|BRA(\.U)? !?U?P\d")
PROBE_COUNTS = "branch_probe_counts"

# The lowest active lane counts the execution, and the divergence if the active lanes disagree.
PROBE = """\
{{ .reg .b32 active, taken, lower; .reg .pred first, split;
activemask.b32 active;
vote.sync.ballot.b32 taken, {condition}, active;
mov.u32 lower, %lanemask_lt;
and.b32 lower, lower, active;
setp.eq.u32 first, lower, 0;
setp.ne.and.u32 split, taken, 0, first;
setp.ne.and.u32 split, taken, active, split;
@first red.global.add.u64 [{counts}+{executed}], 1;
@split red.global.add.u64 [{counts}+{divergent}], 1; }}
"""


def source_lines(ptx: str, source_name: str) -> list[int]:
    """For each line of the PTX, the outermost source line that it came from; 0 where that is not in the named file."""
    (own_file,) = re.findall(rf'\.file\s+(\d+)\s+"{re.escape(source_name)}"', ptx)
    outermost: dict[tuple[str, ...], tuple[str, ...]] = {}
    current, lines = 0, []
    for text in ptx.splitlines():
        if text.lstrip().startswith(".loc\t"):
            place, *caller = re.findall(r"(?:\.loc|inlined_at)\s+(\d+) (\d+) (\d+)", text)
            outermost[place] = outermost.get(caller[0], caller[0]) if caller else place
            file, line, _ = outermost[place]
            current = int(line) if file == own_file else 0
        lines.append(current)
    return lines


def sass_source_lines(cubin: Path, entry: str, source_name: str) -> list[int]:
    """The same for each machine instruction of the entry. nvdisasm prints the outermost frame last."""
    listing = subprocess.run(["nvdisasm", "-c", "-gi", str(cubin)], stdout=subprocess.PIPE, text=True, check=True)
    code = listing.stdout.partition(f"\n.text.{entry}:")[2].partition(".section")[0]
    current, lines = 0, []
    for text in code.splitlines():
        if frame := re.search(r'//## File "(.*?)", line (\d+)', text):
            current = int(frame[2]) if Path(frame[1]).name == source_name else 0
        elif re.match(r"\s+/\*[0-9a-f]+\*/", text):
            lines.append(current)
    return lines


def conditional_branches(ptx: str) -> list[int]:
    """Indices into the PTX's lines."""
    return [index for index, text in enumerate(ptx.splitlines()) if CONDITIONAL_BRANCH.match(text)]


def with_probes(ptx: str) -> str:
    """PTX that counts the executions and divergences of each conditional branch, two 64-bit words a branch."""
    lines, probes = [], 0
    for text in ptx.splitlines():
        if branch := CONDITIONAL_BRANCH.match(text):
            offsets = {"executed": 16 * probes, "divergent": 16 * probes + 8}
            lines.append(PROBE.format(condition=branch[1], counts=PROBE_COUNTS, **offsets))
            probes += 1
        lines.append(text)
    declaration = f".address_size 64\n.visible .global .align 8 .u64 {PROBE_COUNTS}[{2 * max(probes, 1)}];"
    return "\n".join(lines).replace(".address_size 64", declaration, 1) + "\n"


def with_exits_as_branches(cubin: bytes, entry: str) -> bytes:
    """Turn each conditional EXIT into a BRA to an unconditional one: ncu counts no divergence at an EXIT.

    In sm_90's 128-bit encoding the opcode is bits 0-11 and the guard is bits 12-15. A BRA keeps its signed distance
    from the next instruction, in units of 4 bytes, in bits 16-23 and 34-81.
    """
    exit_opcode, branch_opcode, always = 0x94D, 0x947, 7
    section = ELFFile(io.BytesIO(cubin)).get_section_by_name(f".text.{entry}")
    places = range(section["sh_offset"], section["sh_offset"] + section["sh_size"], INSTRUCTION_BYTES)
    words = {place: int.from_bytes(cubin[place : place + INSTRUCTION_BYTES], "little") for place in places}
    guards = {place: word >> 12 & 0xF for place, word in words.items() if word & 0xFFF == exit_opcode}
    target = max(place for place, guard in guards.items() if guard == always and words[place] >> 87 & 0xF == always)
    patched = bytearray(cubin)
    for place in (place for place, guard in guards.items() if guard != always):
        distance = (target - place - INSTRUCTION_BYTES) // 4 % (1 << 56)
        word = words[place] ^ exit_opcode ^ branch_opcode | (distance & 0xFF) << 16 | distance >> 8 << 34
        patched[place : place + INSTRUCTION_BYTES] = word.to_bytes(INSTRUCTION_BYTES, "little")
    return bytes(patched)
