"""How a report spells a path: for a person in the working folder, or for a CI system at the repository's root."""

import os

from ptxlint.core.finding import Finding, Frame
from ptxlint.core.sources import is_under


def shown_path(path: str) -> str:
    """Relative to the working folder when it is under it, and otherwise as it was given."""
    relative = _relative_to(path, os.getcwd()) or path
    # A CI runner obeys a line of the log that starts with two colons.
    return os.path.join(".", relative) if relative.lstrip().startswith("::") else relative


def position(frame: Frame) -> str:
    """`path:line:column`, without the parts that are unknown."""
    numbers = (frame.line, frame.column) if frame.line else ()
    return ":".join([shown_path(frame.path), *(str(number) for number in numbers if number)])


def _relative_to(path: str, folder: str) -> str | None:
    absolute = os.path.abspath(path)
    if not is_under(absolute, folder) and "\0" not in absolute:
        # The folder may have been reached through a link. A file that is itself a link keeps its own name.
        parent, name = os.path.split(absolute)
        absolute = os.path.join(os.path.realpath(parent), name)
    return os.path.relpath(absolute, folder) if is_under(absolute, folder) else None


class Repository:
    """The checkout that holds the working folder."""

    def __init__(self) -> None:
        self.root = _repository_root(os.getcwd())

    def holds(self, path: str) -> bool:
        return _relative_to(path, self.root) is not None

    def path(self, path: str) -> str:
        """Relative to the root, with forward slashes; absolute when it is outside."""
        return (_relative_to(path, self.root) or os.path.abspath(path)).replace(os.sep, "/")

    def anchor(self, finding: Finding) -> Frame:
        """Where to pin a finding. A pull request shows only what points at its own files."""
        is_ptx_file = finding.input.lower().endswith(".ptx")
        in_input = Frame(finding.input, max(finding.ptx_line, 1) if is_ptx_file else 1)
        if finding.in_ptx:
            # A module made in memory, or taken out of a binary, has a name but no file.
            return finding.frame if is_ptx_file or finding.input == "-" else in_input
        places = [finding.frame, *finding.inlined_at] + ([in_input] if finding.input != "-" else [])
        return next((frame for frame in places if self.holds(frame.path)), finding.frame)


def _repository_root(working_folder: str) -> str:
    folder = working_folder
    while not os.path.exists(os.path.join(folder, ".git")):
        if os.path.dirname(folder) == folder:
            # A job whose container has no git gets its checkout as an archive.
            named = os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR")
            workspace = os.path.realpath(named or working_folder)
            return workspace if is_under(working_folder, workspace) else working_folder
        folder = os.path.dirname(folder)
    return folder
