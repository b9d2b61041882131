"""What each name of a module stands for, once several modules are linked."""

from collections.abc import Iterator, Sequence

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
        self._names = {name for module in modules for name in (*module.functions, *module.variables)}
        for position, module in enumerate(modules):
            for function in module.functions.values():
                self._define(position, function.name, Constant(0, Base.FUNCTION, len(self.functions)))
                self.functions.append((position, function))
            for variable in _variables(module):
                is_copy = variable.linkage in ("weak", "common") and variable.name in self._exported
                if variable.space in ("global", "const") and variable.linkage != "extern" and not is_copy:
                    self._define(position, variable.name, Constant(0, Base.VARIABLE, len(self.variables)))
                    self.variables.append((position, variable))

    def address(self, module: int, name: str) -> Constant | None:
        return self._own.get((module, name)) or self._exported.get(name)

    def declares(self, name: str) -> bool:
        """True if a module has a function or a variable of this name, in any space."""
        return name in self._names

    def _define(self, module: int, name: str, address: Constant) -> None:
        self._own[module, name] = address
        self._exported.setdefault(name, address)


def nested_name(function: Function, name: str) -> str:
    """For a variable that a body declares."""
    return f"{function.name}::{name}"


def _variables(module: Module) -> Iterator[Variable]:
    yield from module.variables.values()
    for function in module.functions.values():
        if function.declares_globals():
            for name, variable in function.read_body().variables.items():
                yield variable._replace(name=nested_name(function, name))
