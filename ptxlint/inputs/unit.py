"""What a loader hands to the engine: PTX modules, and what is known of them from their source."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from ptxlint.core.calls import Call, Declared
from ptxlint.core.finding import Frame
from ptxlint.core.language import Language
from ptxlint.core.launch import Launch, Slot
from ptxlint.core.offsets import NarrowOffset
from ptxlint.core.report import Uncompiled
from ptxlint.core.settings import Settings

if TYPE_CHECKING:
    from ptxlint.inputs.observed import Observed

STANDARD_INPUT = "-"


class KernelHints(NamedTuple):
    display_name: str | None = None
    parameter_names: tuple[str, ...] = ()
    """As the source has them: a Numba array is one name, though it is several PTX parameters."""
    launches: tuple[Launch, ...] = ()
    """The launches that were recorded, or that the source shows."""
    assumes: tuple[str, ...] = ()
    """What every finding in the kernel rests on, such as a guessed signature."""
    slots: tuple[Slot, ...] = ()
    """What each parameter of the PTX is in the source, where the two are not one to one."""
    has_open_launch: bool = False
    """A block shape is missing that the Unit's `find_launches` may settle."""
    types: tuple[str, ...] = ()
    """Of a Numba kernel's parameters, as a signature spells them."""
    has_recorded_types: bool = False
    """True if they come from `ptxlint-launches.json`, which may be stale."""
    observed: tuple["Observed", ...] = ()
    """Under `ptxlint run`, the launches that showed something new."""
    calls: tuple[Call, ...] = ()
    """What Python code is seen to pass, and where it calls the kernel with no launch."""
    declared_types: tuple[Declared, ...] = ()
    """Of the parameters of a Numba kernel, or of one in a Python string."""
    narrow_offsets: tuple[NarrowOffset, ...] = ()
    """Of a Triton kernel."""


class Unit(NamedTuple):
    """One PTX module."""

    input: str
    """The path that was checked, as the user named it."""
    text: str
    name: str
    """What a position in the PTX itself is reported against: the file, or a name such as `libk.so[2].ptx`."""
    language: Language | None = None
    """None where only the PTX can tell."""
    hints: Mapping[str, KernelHints] = MappingProxyType({})
    """By PTX entry name."""
    folder: str = "."
    """What a relative `.file` path is relative to."""
    fast_math_flag: str | None = None
    """The option that asked for approximate math, as the user wrote it: `--use_fast_math`, `fastmath=True`."""
    ptxas: str | None = None
    """The ptxas that belongs with the compiler that made this module."""
    ptxas_options: tuple[str, ...] = ()
    """The build's own options that change the machine code, such as `-maxrregcount=40`."""
    alternatives: tuple["Unit", ...] = ()
    """The same kernel under other plausible dtypes or sizes. A finding that one of them lacks becomes a note."""
    settle_with: str | None = None
    """The `--signature ...` option, or else the command, that would settle such a note."""
    needs_signature: bool = False
    """A signature is enough to settle it."""
    library_folders: tuple[str, ...] = ()
    """Where the toolchain found headers or modules that are not the user's."""
    own_files: tuple[str, ...] = ()
    """The user's C or C++ files that the compiler read."""
    find_launches: Callable[[], Mapping[str, tuple[Launch, ...]]] | None = None
    """A slow way to better launches, by entry name, for the kernels whose hints have `has_open_launch`. It pickles."""


class Problem(NamedTuple):
    """A part of an input that cannot be checked: a kernel, an archive member, or all of it."""

    message: str
    frame: Frame | None = None
    """Where the user's source is at fault. The message says so too."""
    uncompiled: Uncompiled | None = None
    """Set where the fault is the kernel's own, which makes it a finding too."""


class Skip(NamedTuple):
    """A kernel that this build does not contain, or of a kind that ptxlint does not model."""

    path: str
    line: int
    reason: str
    is_part: bool = False
    """Only some variants or launches of the kernel are left out, so that checking the others does not cancel it."""
    kernel: str = ""
    brief: str = ""
    """See `Skipped` for these two."""


class Reached(NamedTuple):
    """A function whose code is part of a checked kernel. It cancels a Skip of it, as a whole, from any input."""

    path: str
    line: int


class Remark(NamedTuple):
    """One line on how an input was loaded, such as the architecture that it fell back to."""

    message: str
    transient: bool = False
    """The result rests on what no Dependency can name, such as an environment variable, so it is not cached."""


class Dependency(NamedTuple):
    """A file whose content, or absence, decided the result: a header, an imported module, a compiler."""

    path: str


Loaded = Unit | Problem | Skip | Reached | Remark | Dependency
"""Loaders yield these one at a time, so that a large library is never all in memory."""

Load = Callable[[str, Settings], Iterable[Loaded]]


class FrontEnd(NamedTuple):
    """One kind of input. `load.py` has the table of them."""

    load: Load
    key: Callable[[str, Settings], str]
    """What decides the PTX of a path, besides the settings, its content and its Dependencies. Starts no compiler."""
    is_lintable: Callable[[str, Settings], bool]
    """Whether a folder walk takes the file."""
