"""How a report spells a path: for a person in the working folder, or for a CI system at the repository's root."""

import os

from ptxlint.core import paths
from ptxlint.core.finding import Finding, Frame


def shown_path(path: str) -> str:
    """As `paths.shown_path`, but safe at the start of a line: a CI runner obeys one that starts with two colons."""
    relative = paths.shown_path(path)
    return os.path.join(".", relative) if relative.lstrip().startswith("::") else relative


def position(frame: Frame) -> str:
    return frame._replace(path=shown_path(frame.path)).position


class Repository:
    """The checkout that holds the working folder."""

    def __init__(self) -> None:
        here = os.getcwd()
        # A job whose container has no git gets its checkout as an archive.
        workspace = os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR") or here
        self.root = paths.repository_root(here) or (workspace if paths.relative_to(here, workspace) else here)

    def _inside(self, path: str) -> str | None:
        return paths.relative_to(path, self.root)

    def path(self, path: str) -> str:
        """Relative to the root, with forward slashes; absolute when it is outside."""
        return self._inside(path) or os.path.abspath(path)

    def anchor(self, finding: Finding) -> Frame:
        """Where to pin a finding. A pull request shows only what points at its own files."""
        is_ptx_file = finding.input.lower().endswith(".ptx")
        in_input = Frame(finding.input, max(finding.ptx_line, 1) if is_ptx_file else 1)
        if finding.in_ptx:
            # A module made in memory, or taken out of a binary, has a name but no file.
            return finding.frame if is_ptx_file or finding.input == "-" else in_input
        places = [finding.frame, *finding.inlined_at] + ([in_input] if finding.input != "-" else [])
        return next((frame for frame in places if self._inside(frame.path)), finding.frame)
