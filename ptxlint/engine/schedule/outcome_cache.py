"""Remembers each input's outcome for as long as nothing that decided it has changed.

The key holds what is known before a check: ptxlint's own code, the toolchain, the settings and the path. The files
that the check then read, the input first among them, are stored beside the outcome and compared on every look-up.
"""

import os
import time
from typing import NamedTuple

from ptxlint.core.cache import Cache, default_folder
from ptxlint.core.fingerprints import code_version, content_digest, file_status, may_have_changed
from ptxlint.core.overlay import is_overlaid
from ptxlint.core.settings import Settings, checking_settings
from ptxlint.engine.check.outcome import Outcome
from ptxlint.inputs.load import toolchain_key
from ptxlint.inputs.unit import STANDARD_INPUT
from ptxlint.toolchain.ptxas import ptxas_key


class _Entry(NamedTuple):
    files: dict[str, tuple[str, str]]
    """The status and the digest of each file that the check read."""
    outcome: Outcome


class OutcomeCache:
    def __init__(self) -> None:
        self._store = Cache(default_folder())
        self._started_ns = time.time_ns()
        self._keys: dict[str, str] = {}
        self._digests: dict[tuple[str, str], str] = {}
        self._has_grown = False

    def get(self, path: str, settings: Settings) -> Outcome | None:
        if not settings.cache or path == STANDARD_INPUT or not os.path.isfile(path):
            return None
        key = self._keys[path] = _key(path, settings)
        entry = self._store.get(key, _Entry)
        if entry is None or any(map(is_overlaid, entry.files)):
            return None
        for file, (status, digest) in entry.files.items():
            now = file_status(file)[0]
            if now != status and self._digest(file, now) != digest:
                return None
        return entry.outcome

    def put(self, outcome: Outcome) -> None:
        """A failure is never kept: its cause, such as a missing package or a busy machine, leaves no trace to watch."""
        if outcome.input not in self._keys or not outcome.is_complete:
            return
        read = sorted({os.path.abspath(outcome.input), *outcome.dependencies})
        if any(map(is_overlaid, read)):
            return
        files = {}
        for file in read:
            status, changed_ns = file_status(file)
            files[file] = (status, self._digest(file, status))
            # A file that changed during the run may not be what the check read.
            if may_have_changed(changed_ns, self._started_ns) or file_status(file)[0] != status:
                return
        self._store.put(self._keys[outcome.input], _Entry(files, outcome))
        self._has_grown = True

    def trim(self) -> None:
        if self._has_grown:
            self._store.trim()

    def _digest(self, file: str, status: str) -> str:
        if (file, status) not in self._digests:
            self._digests[file, status] = content_digest(file)
        return self._digests[file, status]


def _key(path: str, settings: Settings) -> str:
    toolchain = toolchain_key(path, settings), "" if settings.ptxas == "off" else ptxas_key()
    return repr((code_version(), os.getcwd(), path, toolchain, checking_settings(settings)))
