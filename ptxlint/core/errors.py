"""Faults that the user can mend. Anything else that is raised is a bug in ptxlint."""


class PtxlintError(Exception):
    """Its text is shown as it is, so it names the cause and what to do."""


class UsageError(PtxlintError, ValueError):
    """A bad option, configuration file or baseline: nothing is checked."""


class InputError(PtxlintError):
    """One input or kernel cannot be checked; the others still are."""


class LimitError(InputError):
    """An input is past one of the limits in `limits`."""
