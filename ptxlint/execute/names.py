"""Turns one function's operands into slots. Where that takes a step of its own, the step is emitted first."""

import re
from collections.abc import Callable
from functools import lru_cache

from ptxlint.execute.frames import FrameLayout
from ptxlint.execute.steps import SINK, Slot, Step
from ptxlint.execute.symbols import Symbols, nested_name
from ptxlint.execute.wire import Base, Constant
from ptxlint.ptx.constants import bits_of_real
from ptxlint.ptx.model import Address, Body, Displaced, Function, Group, Negated, Operand, Pair, Real, Variable
from ptxlint.ptx.opcodes import Opcode, type_bits

SPECIAL = re.compile(
    r"%(n?(?:tid|ctaid|warpid|smid|clusterid)|laneid|gridid|lanemask_\w+|clock(?:64|_hi)?|pm\d(?:_64)?|envreg\d+"
    r"|globaltimer\w*|\w+_smem_\w+|cluster_n?cta(?:id|rank)|is_explicit_cluster|current_graph_exec)(\.\w)?"
)
GROUP_SCRATCH = Variable("%reserved_smem_offset_1", "shared", "b8", alignment=8, size=288, line=0)
"""The part of a block's reserved shared memory in which cooperative groups' tiles of several warps meet."""
_COMPONENTS = "xyzw"
_COLOURS = dict(zip("rgba", _COMPONENTS, strict=True))


class Unsupported(Exception):
    """The instruction cannot be translated. That ends only a launch which reaches it. The message is for the user."""


@lru_cache(maxsize=1 << 14)
def _may_be_a_register(name: str) -> bool:
    return "." not in name and not SPECIAL.fullmatch(name)


class Names:
    def __init__(
        self,
        symbols: Symbols,
        module: int,
        function: Function,
        body: Body,
        place: Callable[[object, Variable], Constant],
    ) -> None:
        """`place` gives the address of a kernel's parameter or of a shared variable, given a key for that."""
        self.frame = FrameLayout(function, body)
        self.steps: list[Step] = []
        """Of the block that is being translated."""
        self.site = 0
        self.functions: list[int] = []
        """The numbers of those that it names."""
        self._symbols = symbols
        self._module = module
        self._function = function
        self._place = place
        parameters = {variable.name: variable for variable in function.parameters if function.is_kernel}
        self._own_variables = parameters | body.variables | self.frame.variables
        formals = function.results + function.parameters
        self._vectors = body.vector_registers | {
            formal.name: formal.vector for formal in formals if formal.space == "reg"
        }
        self._declared = self._own_variables.keys() | self._vectors.keys()
        self._known: dict[str, Slot] = {}
        self._temporaries = 0

    def is_scalar_register(self, name: str) -> bool:
        return name not in self._declared and _may_be_a_register(name) and not self._symbols.declares(name)

    def temporary(self) -> str:
        self._temporaries += 1
        return f"temporary {self._temporaries}"

    def computed(self, opcode: str, *sources: Slot) -> str:
        result = self.temporary()
        self.steps.append(Step(opcode, [[result], *([source] for source in sources)], self.site, results=1))
        return result

    def in_frame(self, offset: int) -> list[Slot]:
        """An address operand."""
        return [self.computed("frame.address", Constant(offset)), Constant(0)]

    def slots(self, operand: Operand, code: Opcode) -> list[Slot]:
        match operand:
            case str() if code.bits == 128 and self._variable(operand) is None:
                return [operand, f"{operand}.high"]
            case str() if operand in self._vectors or code.vector > 1:
                return [self.named(name) for name in self.components(operand, code.vector)]
            case str():
                return [self.named(operand)]
            case int():
                return [Constant(operand)]
            case Real():
                has_one_type = code.name not in ("slct", "mma", "wmma", "tex")
                return [
                    Constant(operand.pattern if operand.bits and not has_one_type else bits_of_real(operand, code.type))
                ]
            case Address():
                return self._address(operand, code)
            case Group(items):
                return [self.scalar(item, code) for item in items]
            case Pair(first, second):
                return [*self.slots(first, code), self.scalar(second, code)]
            case Negated(name):
                return [self.computed("not.pred", self.named(name))]
            case Displaced(name, offset):
                return [self._displaced(self.named(name), offset)]

    def scalar(self, operand: Operand, code: Opcode) -> Slot:
        slots = [self.named(operand)] if isinstance(operand, str) else self.slots(operand, code)
        if len(slots) != 1:
            raise Unsupported(code.text)
        return slots[0]

    def components(self, name: str, of_special: int = 1) -> list[str]:
        """Of a vector register. Any other is its own only component."""
        count = of_special if SPECIAL.fullmatch(name) else self._vectors.get(name, 1)
        return [f"{name}.{component}" for component in _COMPONENTS[:count]] if count > 1 else [name]

    def named(self, name: str) -> Slot:
        if self.is_scalar_register(name):
            return name
        if known := self._known.get(name):
            return known
        if name in self.frame.variables:
            return self.in_frame(self.frame.offsets[name])[0]
        if name == GROUP_SCRATCH.name:
            return self._place(name, GROUP_SCRATCH)
        if SPECIAL.fullmatch(name):
            return self.computed(f"special.{name[1:]}")
        self._known[name] = self._fixed(name)
        return self._known[name]

    def _fixed(self, name: str) -> Slot:
        variable = self._variable(name)
        if variable is not None and variable.space in ("shared", "param"):
            owner = self._function.name if name in self._own_variables else None
            return self._place((self._module, owner, name), variable)
        linked_name = nested_name(self._function, name) if name in self._own_variables else name
        if address := self._symbols.address(self._module, linked_name):
            if address.base is Base.FUNCTION:
                self.functions.append(address.number)
            return address
        if variable is not None and variable.space != "reg":
            raise Unsupported(f"{'.extern ' if variable.linkage == 'extern' else ''}.{variable.space} {name}")
        register, _, field = name.rpartition(".")
        return f"{register}.{_COLOURS[field]}" if register and field in _COLOURS else name

    def _variable(self, name: str) -> Variable | None:
        return self._own_variables.get(name) or self._symbols.modules[self._module].variables.get(name)

    def _displaced(self, base: Slot, offset: int) -> Slot:
        return base.plus(offset) if isinstance(base, Constant) else self.computed("add.s64", base, Constant(offset))

    def _address(self, address: Address, code: Opcode) -> list[Slot]:
        base = self.named(address.base) if address.base else Constant(0)
        variable = self._variable(address.base or SINK)
        if variable is not None and code.effects:
            if code.space is None and variable.space in ("shared", "local"):
                base = self.computed(f"cvta.{variable.space}.u64", base)
            if address.coordinates:
                # `array[index]` counts in elements.
                item_bytes = Constant(variable.vector * type_bits(variable.type) // 8)
                index = self.scalar(address.coordinates[0], code)
                return [self.computed("mad.wide.s32", index, item_bytes, base), Constant(address.offset)]
        coordinates = (slot for coordinate in address.coordinates for slot in self.slots(coordinate, code))
        return [base, Constant(address.offset), *coordinates]
