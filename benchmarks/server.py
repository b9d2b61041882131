"""Measures the language server against its targets, as ratios within one run, and prints a Markdown table.

    python -m benchmarks.server [--row N ...] [--rounds N]

A delay runs from sending an edit to receiving its diagnostics, so it includes the debounce. The two sides of a ratio
run in turn, and the least of several times is taken for each, since other work on a machine only ever adds time.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path

import click
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from benchmarks.speed import SAMPLES, Command, Row, assemble, cost_of, ratio
from ptxlint.toolchain.find import find_tool

_PAUSE_SECONDS = 0.35
"""Longer than the debounce while typing, so that each edit is a lone one."""
_EDITS, _WARMING_EDITS = 500, 50
_CUDA_SAMPLES = ("bank-conflict/bad.cu", "divergent-branch/bad.cu", "register-spill/bad.cu")
_NUMBA_SAMPLES = ("bank-conflict/bad.py", "divergent-branch/bad.py")


class Session:
    def __init__(self, file: Path) -> None:
        self.client = LanguageClient("benchmark", "1")
        self._file, self._text, self._version = file, file.read_text(), 0
        self._last_edit = 0.0
        self._answers: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._answers.put_nowait(params))
        self.client.feature(types.WINDOW_LOG_MESSAGE)(lambda _: None)

    async def open(self) -> None:
        await self.client.start_io(sys.executable, "-m", "ptxlint", "server", "--min-severity=note")
        root = self._file.parent.as_uri()
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities(), root_uri=root))
        self.client.initialized(types.InitializedParams())
        item = types.TextDocumentItem(self._file.as_uri(), "", 0, self._text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self._answer()

    async def edit(self) -> float:
        """Moves all the code down by one more line, and gives the seconds until its diagnostics come."""
        await asyncio.sleep(self._last_edit + _PAUSE_SECONDS - time.perf_counter())
        self._version += 1
        document = types.VersionedTextDocumentIdentifier(self._version, self._file.as_uri())
        change = types.TextDocumentContentChangeWholeDocument("\n" * self._version + self._text)
        self._last_edit = time.perf_counter()
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        await self._answer()
        return time.perf_counter() - self._last_edit

    async def _answer(self) -> None:
        while (answer := await self._answers.get()).version != self._version:
            pass
        if not answer.diagnostics or any(each.code == "not-checked" for each in answer.diagnostics):
            raise click.ClickException(f"{self._file.name} did not give its finding: {answer.diagnostics}")


@contextlib.asynccontextmanager
async def editing(sample: Path) -> AsyncIterator[tuple[Session, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, sample.name)).write_bytes(sample.read_bytes())
        session = Session(file)
        await session.open()
        yield session, file
        await session.client.shutdown_async(None)
        session.client.exit(None)
        await session.client.stop()


async def delay_over(session: Session, reference: Sequence[Command], rounds: int) -> str:
    times = [(await session.edit(), cost_of(reference).wall) for _ in range(rounds)]
    return ratio(*map(min, zip(*times, strict=True)))


async def cuda(rounds: int) -> AsyncIterator[Row]:
    for sample in _CUDA_SAMPLES:
        async with editing(SAMPLES / sample) as (session, file):
            ptx = file.with_suffix(".ptx")
            bare = [[find_tool("nvcc") or "nvcc", "-ptx", "-arch=sm_90", file, "-o", ptx], *assemble([ptx])]
            yield f"`{sample}`: delay over `nvcc -ptx` and ptxas", "1.3x", await delay_over(session, bare, rounds)


async def numba(rounds: int) -> AsyncIterator[Row]:
    for sample in _NUMBA_SAMPLES:
        async with editing(SAMPLES / sample) as (session, file):
            cold = [[sys.executable, "-m", "ptxlint", "check", "--no-cache", "--jobs=1", file]]
            yield f"`{sample}`: delay over a cold check", "0.5x", await delay_over(session, cold, rounds)


async def memory(sample: str, _rounds: int) -> AsyncIterator[Row]:
    async with editing(SAMPLES / sample) as (session, _file):
        sizes = []
        for count in (_WARMING_EDITS, _EDITS):
            for _ in range(count):
                await session.edit()
            sizes.append(megabytes_under(os.getpid()))
        yield f"`{sample}`: memory of all processes, {_EDITS} edits later", "flat", ratio(sizes[1], sizes[0], "MB")


def megabytes_under(pid: int) -> float:
    """What the descendants of a process have resident."""
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listing in listings for child in listing.read_text().split()]
    pages = sum(int(Path(f"/proc/{child}/statm").read_text().split()[1]) for child in children)
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(map(megabytes_under, children))


ROWS = [cuda, numba, partial(memory, "bank-conflict/bad.cu.ptx"), partial(memory, "bank-conflict/bad.py")]


@click.command(help=__doc__)
@click.option("--row", "rows", type=click.IntRange(1, len(ROWS)), multiple=True, help="Only this group of rows.")
@click.option("--rounds", type=click.IntRange(1), default=7, help="How many times each side of a delay is run.")
def main(rows: tuple[int, ...], rounds: int) -> None:
    async def measure() -> None:
        for number in rows or range(1, len(ROWS) + 1):
            async for row in ROWS[number - 1](rounds):
                click.echo(f"| {' | '.join(row)} | {os.getloadavg()[0]:.1f} |")

    click.echo("| Work | Target | Measured | Load average |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PTXLINT_CACHE_DIR"] = cache
        asyncio.run(measure())


if __name__ == "__main__":
    main()
