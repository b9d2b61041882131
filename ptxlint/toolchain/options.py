"""Architecture names, and the ptxas options of a build."""

import re
from collections.abc import Iterable

DEFAULT_ARCH = "sm_90"

_CODE_CHANGING = re.compile(
    r"-O[0-3]|--?(?:opt-level|maxrregcount|maxntid|minnctapersm|dlcm|dscm|def-load-cache|def-store-cache|fmad"
    r"|register-usage-level|allow-expensive-optimizations)=\w+|-c|--compile-only"
)


def arch_distance(arch: str, wanted: str) -> tuple[int, int]:
    """A sort key: the nearest architecture first, and the newer of two that are equally near."""
    difference = _number(arch) - _number(wanted)
    return abs(difference), -difference


def code_changing_ptxas_options(words: Iterable[str]) -> tuple[str, ...]:
    """The options that shape the machine code. The rest print or write files, and may come from a stranger's binary."""
    joined = re.sub(r"(?<!\S)(--?[a-z][a-z-]{2,}) (?=\w)", r"\1=", " ".join(words))
    return tuple(word for word in joined.split() if _CODE_CHANGING.fullmatch(word))


def _number(arch: str) -> int:
    return int(re.sub(r"\D", "", arch) or 0)
