"""Notices changes on disk to the files that results depend on. It polls, since not every editor reports them."""

import os
from collections.abc import Set

from ptxlint.core.fingerprints import content_digest, file_status


class Watch:
    def __init__(self) -> None:
        self._statuses: dict[str, str] = {}
        self._digests: dict[str, str] = {}

    def follow(self, paths: Set[str], since_ns: int) -> None:
        """These take the place of the earlier paths. A new one counts as changed if it is newer than `since_ns`."""
        for path in self._statuses.keys() - paths:
            del self._statuses[path]
            self._digests.pop(path, None)
        # A folder changes whenever an editor writes a backup in it.
        for path in filter(lambda path: not os.path.isdir(path), paths - self._statuses.keys()):
            status, changed_ns = file_status(path)
            self._statuses[path] = "" if changed_ns >= since_ns else status

    def changed(self) -> list[str]:
        """Since the last call. Contents are compared too, or a file that each check writes would cause another."""
        changed = []
        for path, earlier in self._statuses.items():
            if (status := file_status(path)[0]) != earlier:
                self._statuses[path], digest = status, content_digest(path)
                if self._digests.get(path) != digest:
                    self._digests[path] = digest
                    changed.append(path)
        return changed
