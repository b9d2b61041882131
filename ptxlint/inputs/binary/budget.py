"""Stops a small file from unpacking to more than any real library does."""

from ptxlint.core.errors import LimitError
from ptxlint.core.limits import MAX_EXPANSION, MAX_PTX_BYTES


class BudgetSpentError(LimitError):
    """Ends the whole input, where another error ends only one of its parts."""


class Budget:
    def __init__(self, input_bytes: int) -> None:
        self._total = 2 * MAX_PTX_BYTES + MAX_EXPANSION * input_bytes
        self._spent = 0

    def allow(self, input_bytes: int) -> None:
        """Counts another file as part of the input."""
        self._total += MAX_EXPANSION * input_bytes

    def spend(self, size: int, limit: int) -> None:
        """Call with the declared size before unpacking, and unpack no more than that."""
        if size > limit:
            raise LimitError(f"a part of it unpacks to {size >> 20} MB, past the limit of {limit >> 20} MB")
        self._spent += size
        if self._spent > self._total:
            raise BudgetSpentError(
                f"unpacks to more than {self._total >> 20} MB, the limit for its size; check its parts one by one"
            )
