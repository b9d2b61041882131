"""The edits that replace a kernel's powers, which `slow-pow`, `fp64-promotion` and `fast-pow-domain` all advise."""

from collections import defaultdict
from fractions import Fraction

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.patterns.powers import SlowPower, find_slow_powers
from ptxlint.analysis.patterns.promotions import find_promotions
from ptxlint.core.language import Language
from ptxlint.core.remedy import ExpandPower
from ptxlint.rules.rule import Advice, Decision
from ptxlint.rules.statements import statement_of
from ptxlint.rules.weighing import heat
from ptxlint.source.powers import WrittenPower, expansion

LABEL = "the general power routine"
_LONGEST_QUOTED = 60
_MODULES = {Language.NUMBA: "math.{}", Language.WARP: "wp.{}", Language.TRITON: "tl.{}"}
_FOR_STEPPING = Advice("keep the power in a variable, and multiply that by the base in each iteration")


def power_causes(kernel: Kernel) -> dict[SlowPower, Decision]:
    """The powers of one file that have constant exponents are one cause, and those that step are another."""
    powers = [power for power in find_slow_powers(kernel) if _has_a_replacement(kernel, power)]
    exponents = defaultdict(set)
    for power in powers:
        exponents[_place(power)].add(power.exponent)
    groups = defaultdict(list)
    for power in powers:
        # An unrolled loop gives each copy of a stepping power its own constant.
        written = written_powers(kernel, power.value)
        is_unrolled = len(exponents[_place(power)]) > len(written) > 0
        groups[_place(power)[0], power.exponent is None or is_unrolled].append(power)
    causes: dict[SlowPower, Decision] = {}
    for (_, is_stepping), group in groups.items():
        causes |= dict.fromkeys(group, _stepping_cause(group) if is_stepping else _constant_cause(kernel, group))
    return causes


def written_powers(kernel: Kernel, value: Value) -> list[WrittenPower]:
    statement = statement_of(kernel, value.instruction)
    return statement.source.powers() if statement else []


def rewriting(kernel: Kernel, value: Value, exponent: Fraction, *, is_double: bool) -> str:
    """Says how to write the power that `value` belongs to, in the source's own words where they are short."""
    root = _MODULES.get(kernel.language, "{}f" if kernel.language is Language.CUDA and not is_double else "{}")
    written = written_powers(kernel, value)
    if len(written) == 1 and (written[0].has_plain_base or abs(exponent) < 1):
        replacement = expansion(written[0].base, written[0].base, exponent, root)
        if len(replacement) <= _LONGEST_QUOTED:
            return f"write the power as `{replacement}`"
    return f"write the power as `{expansion('x', 'x', exponent, root)}` for its base `x`"


def may_be_expanded(kernel: Kernel) -> bool:
    """The fix for Python writes Numba's spelling, which Warp and Triton lack."""
    return kernel.language in (Language.CUDA, Language.NUMBA)


def _has_a_replacement(kernel: Kernel, power: SlowPower) -> bool:
    """Only CUDA C++ and OpenCL are sure to have a cube root."""
    return power.exponent is None or power.exponent.denominator != 3 or kernel.language not in _MODULES


def _place(power: SlowPower) -> tuple[int, object]:
    """Returns the file, and what the unrolled copies of a call share."""
    instruction = power.value.instruction
    location = instruction.location if instruction else None
    return (location.file, instruction.position) if instruction and location else (0, power)


def _stepping_cause(group: list[SlowPower]) -> Decision:
    worst = max(group, key=lambda power: heat(power.value))
    message = "this power is computed anew in each iteration, though its exponent only steps"
    return Decision(worst.value.instruction, "stepping power", message, _FOR_STEPPING, LABEL)


def _constant_cause(kernel: Kernel, group: list[SlowPower]) -> Decision:
    worst = max(group, key=lambda power: heat(power.value))
    assert worst.exponent is not None
    narrowed = {step for promotion in find_promotions(kernel) for step in promotion.formula}
    widened = [power for power in group if power.is_double and power.base and power.base.opcode.type == "f32"]
    in_float32 = bool(widened) and all(power.value in narrowed for power in widened)
    converts_base = any(power.converts_base and not (in_float32 and power in widened) for power in group)
    advice = rewriting(kernel, worst.value, worst.exponent, is_double=worst.is_double and not in_float32)
    if len({(_place(power), power.exponent) for power in group}) > 1 or len(written_powers(kernel, worst.value)) > 1:
        advice += "; do the same for each other power with a small constant exponent"
    message = f"the general power routine runs for an exponent of {_exponent_text(worst.exponent)}"
    remedy = ExpandPower(converts_base=converts_base, in_float32=in_float32) if may_be_expanded(kernel) else None
    return Decision(worst.value.instruction, "constant power", message, Advice(advice), LABEL, remedy)


def _exponent_text(exponent: Fraction) -> str:
    return str(exponent) if exponent.denominator == 3 else f"{float(exponent):g}"
