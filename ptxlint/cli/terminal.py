"""What the terminal can show, and the writing of reports, errors and progress to it."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from ptxlint.core.errors import UsageError
from ptxlint.report.style import Style, printable

_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.5
_SECONDS_BETWEEN_LINES = 30.0


def style_for(color: str | None, stream: TextIO | None = None) -> Style:
    """For standard output unless another stream is given. `color` is the value of --color."""
    stream = stream or sys.stdout
    is_terminal = stream.isatty()
    if color in ("always", "never"):
        colored = color == "always"
    elif os.environ.get("NO_COLOR"):
        colored = False
    else:
        colored = bool(os.environ.get("FORCE_COLOR")) or (is_terminal and os.environ.get("TERM") != "dumb")
    # Python writes UTF-8 even under LC_ALL=C, where the terminal may not show it.
    unicode = (stream.encoding or "").lower().startswith("utf") and os.environ.get("LC_ALL") not in ("C", "POSIX")
    return Style(colored, unicode, _columns(stream) if is_terminal else None)


def print_output(text: str | bytes) -> None:
    """A reader that stops early, as `head` does, is no error."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="backslashreplace") if isinstance(text, str) else text)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Otherwise Python tries again at exit, and complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"cannot write to standard output: {error.strerror}") from None


def print_error(message: str) -> None:
    label = style_for(None, sys.stderr).paint("error", "error")
    print(f"{label}: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[int, int, str], None] | None]:
    """One line on standard error, on a terminal only, from the moment that a run has become long until it ends.

    A timer signal draws it: a thread would forbid forking the workers.
    """
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb" or sys.platform == "win32":
        yield None
        return
    started = time.monotonic()
    status, is_drawn = "finding files", False

    def update(done: int, total: int, path: str) -> None:
        nonlocal status
        status = f"{done} of {total} files done, checking {path}" if total > 1 else f"checking {path}"

    def draw(*_: object) -> None:
        nonlocal is_drawn
        is_drawn = True
        line = Style(unicode=False).plain(f"[{time.monotonic() - started:.0f}s] {status}")
        with contextlib.suppress(OSError):
            os.write(sys.stderr.fileno(), f"\r{line[: _columns(sys.stderr) - 1]}\x1b[K".encode())

    signal.signal(signal.SIGALRM, draw)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_BEFORE_PROGRESS, _SECONDS_BETWEEN_UPDATES)
    try:
        yield update
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if is_drawn:
            with contextlib.suppress(OSError):
                os.write(sys.stderr.fileno(), b"\r\x1b[K")


@contextlib.contextmanager
def run_progress() -> Iterator[Callable[[str | None], None]]:
    """Shows how far a long launch is: on a terminal in one line that changes, and elsewhere in a line now and then."""
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    started = last_line = time.monotonic()
    is_drawn = False

    def write(text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(sys.stderr.fileno(), text.encode())

    def update(status: str | None) -> None:
        nonlocal last_line, is_drawn
        now = time.monotonic()
        line = Style(unicode=False).plain(f"[{now - started:.0f}s] {status or 'the program is running'}")
        if not is_terminal and now - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = now
            write(f"ptxlint: {line}\n")
        elif is_terminal and status:
            # The program shares the terminal, so the cursor goes back to where its output will overwrite this.
            is_drawn = True
            write(f"\x1b7{line[: _columns(sys.stderr) - 1]}\x1b[K\x1b8")
        elif is_drawn:
            is_drawn = False
            write("\x1b[K")

    try:
        yield update
    finally:
        if is_drawn:
            write("\x1b[K")


def _columns(terminal: TextIO) -> int:
    return os.get_terminal_size(terminal.fileno()).columns or 80
