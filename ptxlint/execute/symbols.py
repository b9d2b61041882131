"""What each name of a module stands for, once several modules are linked."""

from collections.abc import Sequence

from ptxlint.execute.wire import Base, Constant
from ptxlint.ptx.model import Function, Module, Variable


class Symbols:
    """Numbers the functions, and the variables in global and constant memory."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.modules = modules
        self.functions: list[tuple[int, Function]] = []
        """Each with the position of its module."""
        self.variables: list[tuple[int, Variable]] = []
        self._own: dict[tuple[int, str], Constant] = {}
        self._exported: dict[str, Constant] = {}
        for position, module in enumerate(modules):
            for function in module.functions.values():
                self._define(position, function.name, Constant(0, Base.FUNCTION, len(self.functions)))
                self.functions.append((position, function))
            for variable in module.variables.values():
                is_copy = variable.linkage in ("weak", "common") and variable.name in self._exported
                if variable.space in ("global", "const") and variable.linkage != "extern" and not is_copy:
                    self._define(position, variable.name, Constant(0, Base.VARIABLE, len(self.variables)))
                    self.variables.append((position, variable))

    def address(self, module: int, name: str) -> Constant | None:
        return self._own.get((module, name)) or self._exported.get(name)

    def _define(self, module: int, name: str, address: Constant) -> None:
        self._own[module, name] = address
        self._exported.setdefault(name, address)
