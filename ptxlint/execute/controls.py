"""What a caller may ask of a launch that is no program's own. `native/machine/controls.cpp` carries it out.

Each control names instructions by their position among the program's sites. With none, a launch is exact and whole.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ptxlint.execute.wire import Wire


class Table(NamedTuple):
    item_bytes: int
    items: bytes


class Source(NamedTuple):
    """Element `n` of an allocation is item `first_item + n` of the table, which is read cyclically."""

    table: Table
    first_item: int = 0


class LoopExit(NamedTuple):
    """A guarded branch, `ret` or `exit` by which lanes may leave a loop."""

    site: int
    leaves_if_guard_holds: bool
    most_iterations: int = 0
    """A lane is made to leave once it has come here this often, and the site is among the `cuts`. 0 is no limit."""


class Watch(NamedTuple):
    """How much of an instruction's operands to keep in `probes`."""

    warps: int = 1
    """Of each block: the first that come to it."""
    runs: int = 1
    """Of each of those warps: its first."""


class Controls(NamedTuple):
    blocks: Sequence[int] = ()
    """The numbers of the only blocks to run, in order. The counted ones are the last."""
    sources: Mapping[int, Sequence[Source]] = {}
    """What a load finds in sparse memory that nothing has written, item after item. Any other load finds zeros."""
    loops: Sequence[Sequence[LoopExit]] = ()
    replaced: Collection[int] = ()
    """These are not run. Their results come from their `sources`, or are zeros."""
    changing: Collection[int] = ()
    """These stores may race even where they write what is already there."""
    watches: Mapping[int, Watch] = {}

    def __bytes__(self) -> bytes:
        wire = Wire()
        wire.words(len(self.blocks))
        for block in self.blocks:
            wire.wide(block)
        self._write_sources(wire)
        wire.words(len(self.loops))
        for exits in self.loops:
            wire.words(len(exits), *(word for loop_exit in exits for word in loop_exit))
        wire.words(len(self.replaced), *self.replaced)
        wire.words(len(self.changing), *self.changing)
        wire.words(len(self.watches), *(word for site, watch in self.watches.items() for word in (site, *watch)))
        return bytes(wire)

    def _write_sources(self, wire: Wire) -> None:
        tables: dict[Table, int] = {}
        words: list[int] = []
        for site, sources in self.sources.items():
            for table, first_item in sources:
                words += site, tables.setdefault(table, len(tables)), first_item
        wire.words(len(tables))
        for table in tables:
            wire.words(table.item_bytes)
            wire.text(table.items)
        wire.words(len(words) // 3, *words)
