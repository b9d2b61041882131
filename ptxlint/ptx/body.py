"""A function's body: statements, scopes and `.loc` chains.

One regular expression takes a whole statement at a time, and opcodes and operands are cached by their text, since the
same few recur throughout a module.
"""

import re

from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.limits import MAX_FUNCTION_STATEMENTS, MAX_NESTING
from ptxlint.ptx.declarations import read_declaration
from ptxlint.ptx.model import Body, Instruction, Location, Negated, Variable
from ptxlint.ptx.opcodes import opcode
from ptxlint.ptx.operands import NAME, read_operands, renamed, renamed_guard

STRING = r'"(?:[^"\\\n]|\\.)*+"'
_STATEMENT = re.compile(
    rf"""(\s*+)(?:
        (?:@\s*+(!?)\s*+({NAME})(\s++))?
        ([a-z]\w*+(?:[ \t]*+\.\w++(?:::\w++)*+)*+)(?![$]|\s*+:)([^;]*+)(;?)
      | \.loc[ \t]++(\d{{1,9}}+[ \t]++\d{{1,9}}+[ \t]++\d{{1,9}}+(?:[ \t]*+,[^,\n]*+,[ \t]*+inlined_at(?:[ \t]++\d{{1,9}}+){{3}})?)
      | ({NAME}\s*+:(?:\s*+\.(?:branchtargets|calltargets|callprototype)[^;]*+;)?
         | \.file[^\n]*+ | \.(?:[^;"]++|{STRING})*+;? | @@DWARF[^\n]*+ | \S | \Z)
    )""",  # noqa: E501
    re.VERBOSE | re.ASCII,
)
_FILE = re.compile(rf"\.file\s+(\d{{1,9}})\s+({STRING})(?:[ \t]*({STRING}))?")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_MOST_VECTOR_REGISTERS = 1 << 16
_RANGE = re.compile(r"(.*)<(\d{1,9})>")
_NUMBERED = re.compile(r"(.*\D)(\d{1,9})")


def syntax_error(name: str, line: int, cause: str) -> InputError:
    return InputError(f"{name}:{line}: {cause}")


def quoted(text: str) -> str:
    """The start of some bad input, fit for a message."""
    words = " ".join(text[:200].split())
    return repr(words[:50] + "..." * (len(words) > 50))


def read_file_directive(text: str) -> tuple[int, str] | None:
    """Clang writes the folder and the name as two strings."""
    match = _FILE.match(text)
    if match is None:
        return None
    folder, path = (_unescape(match[2]), _unescape(match[3])) if match[3] else ("", _unescape(match[2]))
    return int(match[1]), f"{folder}/{path}" if folder and not path.startswith("/") else path


def file_directives(text: str) -> dict[int, str]:
    """The paths of a whole module by their numbers, for a caller that has no need to read the rest."""
    return dict(filter(None, (read_file_directive(match[0]) for match in _FILE.finditer(text))))


def _unescape(literal: str) -> str:
    raw = literal[1:-1].encode(errors="replace")
    plain = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1], raw)
    return plain.decode(errors="replace")


class _Scope:
    def __init__(self, start: int) -> None:
        self.start = start
        self.names: dict[str, int] = {}
        """Name to the first instruction that sees it."""
        self.ranges: dict[str, int] = {}
        """`%r<8>` as prefix and count."""
        self.labels: dict[str, int] = {}
        self.tables: list[str] = []
        self.call_slots: list[Variable] = []
        self.vector_registers: dict[str, int] = {}

    def declares(self, name: str, index: int) -> bool:
        if name in self.names:
            return self.names[name] <= index
        numbered = _NUMBERED.fullmatch(name) if self.ranges else None
        return numbered is not None and int(numbered[2]) < self.ranges.get(numbered[1], 0)


class BodyReader:
    def __init__(self, module_name: str, files: dict[int, str]) -> None:
        self._module_name = module_name
        self._files = files
        self._body = Body()
        self._scopes = [_Scope(0)]
        self._scopes_closed = 0
        self._latest: dict[tuple[str, ...], Location] = {}
        self._locations: dict[tuple[tuple[str, ...], Location | None], Location] = {}

    def read(self, text: str, start: int, end: int, line: int) -> Body:
        """`text[start:end]` lies between the function's braces, begins on `line` and has no comments."""
        if text.count(";", start, end) > MAX_FUNCTION_STATEMENTS:
            cause = f"this function has over {MAX_FUNCTION_STATEMENTS:,} statements, which is ptxlint's limit"
            raise LimitError(f"{self._module_name}:{line}: {cause}")
        append = self._body.instructions.append
        location = None
        for match in _STATEMENT.finditer(text, start, end):
            blank, negation, guard, gap, name, operands, semicolon, position, other = match.groups()
            line += blank.count("\n")
            if name:
                if gap:
                    line += gap.count("\n")
                if not semicolon:
                    raise syntax_error(self._module_name, line, f"no ';' ends {quoted(name + operands)}")
                try:
                    parsed = read_operands(operands.rstrip())
                except ValueError as error:
                    cause = f"{quoted(str(error))} is not an operand of {quoted(name)}; is a ';' or ',' missing?"
                    raise syntax_error(self._module_name, line, cause) from None
                append(Instruction(opcode(name), parsed, Negated(guard) if negation else guard, line, location))
                line += operands.count("\n")
            elif position:
                location = self._location(position)
            elif other:
                self._other(other, line)
                line += other.count("\n")
        self._body.labels.update(self._scopes[0].labels)
        self._body.vector_registers.update(self._scopes[0].vector_registers)
        return self._body

    def _location(self, text: str) -> Location:
        """`inlined_at` names a position; the rest of its chain is that of the latest `.loc` at that position."""
        own, _, rest = text.partition(",")
        position = tuple(own.split())
        caller = None
        if rest:
            site = tuple(rest.split()[-3:])
            caller = self._latest.get(site) or self._shared_location(site, None)
        location = self._latest[position] = self._shared_location(position, caller)
        self._body.first_location = self._body.first_location or location
        return location

    def _shared_location(self, position: tuple[str, ...], caller: Location | None) -> Location:
        location = self._locations.get((position, caller))
        if location is None:
            file, line, column = map(int, position)
            location = self._locations[position, caller] = Location(file, line, column, caller)
        return location

    def _other(self, text: str, line: int) -> None:
        index = len(self._body.instructions)
        if text == "{":
            if len(self._scopes) > MAX_NESTING:
                raise LimitError(f"{self._module_name}:{line}: braces nest over {MAX_NESTING} deep, ptxlint's limit")
            self._scopes.append(_Scope(index))
        elif text == "}" and len(self._scopes) > 1:
            self._close(self._scopes.pop())
        elif text.startswith(".pragma"):
            if "nounroll" in text:
                self._body.not_unrolled.add(index)
        elif file := read_file_directive(text):
            self._files[file[0]] = file[1]
        elif text.startswith(".") and text.endswith(";"):
            self._declare(text[:-1], line)
        elif ":" in text[1:] and not text.startswith((".", "@")):
            self._label(text, line)
        elif text != ";" and not text.startswith("@@"):
            raise syntax_error(self._module_name, line, f"{quoted(text)} does not begin a PTX statement")

    def _declare(self, text: str, line: int) -> None:
        scope = self._scopes[-1]
        if len(self._scopes) == 1 and text.startswith(".reg") and ".v" not in text:
            return
        try:
            variables = read_declaration(text, line)
        except ValueError:
            raise syntax_error(self._module_name, line, f"{quoted(text)} is not a declaration") from None
        for variable in variables:
            if ranged := _RANGE.fullmatch(variable.name):
                scope.ranges[ranged[1]] = int(ranged[2])
            elif variable.space in ("reg", "param"):
                scope.names[variable.name] = len(self._body.instructions)
            if variable.space == "param" and len(self._scopes) > 1:
                scope.call_slots.append(variable)
            elif variable.space != "reg":
                self._body.variables[variable.name] = variable
            elif variable.vector > 1:
                if ranged and int(ranged[2]) > _MOST_VECTOR_REGISTERS:
                    raise syntax_error(self._module_name, line, f"{quoted(text)} declares too many vector registers")
                names = [f"{ranged[1]}{k}" for k in range(int(ranged[2]))] if ranged else [variable.name]
                scope.vector_registers |= dict.fromkeys(names, variable.vector)

    def _label(self, text: str, line: int) -> None:
        name, _, directive = (part.strip() for part in text.partition(":"))
        scope = self._scopes[-1]
        if directive.startswith(".branchtargets"):
            targets = []
            for target in "".join(directive.removeprefix(".branchtargets")[:-1].split()).split(","):
                ranged = _RANGE.fullmatch(target)
                count = min(int(ranged[2]), MAX_FUNCTION_STATEMENTS) if ranged else 0
                targets += [f"{ranged[1]}{number}" for number in range(count)] if ranged else [target]
                if len(targets) > MAX_FUNCTION_STATEMENTS:
                    raise LimitError(f"{self._module_name}:{line}: this jump table is longer than ptxlint's limit")
            self._body.jump_tables[name] = tuple(targets)
            scope.tables.append(name)
            scope.names[name] = scope.start
        elif not directive:
            if name in scope.labels:
                raise syntax_error(self._module_name, line, f"the label {quoted(name)} is defined twice")
            scope.labels[name] = len(self._body.instructions)
            scope.names[name] = scope.start

    def _close(self, scope: _Scope) -> None:
        """Gives the scope's own names a suffix, so that later stages need not know of scopes."""
        if not scope.names and not scope.ranges:
            return
        self._scopes_closed += 1
        suffix = f"#{self._scopes_closed}"
        index = scope.start

        def rename(name: str) -> str:
            return name + suffix if scope.declares(name, index) else name

        for instruction in self._body.instructions[scope.start :]:
            instruction.operands = tuple(renamed(operand, rename) for operand in instruction.operands)
            instruction.guard = renamed_guard(instruction.guard, rename)
            index += 1
        self._body.labels.update({name + suffix: target for name, target in scope.labels.items()})
        self._body.call_slots.update({slot.name + suffix: slot for slot in scope.call_slots})
        self._body.vector_registers.update({name + suffix: size for name, size in scope.vector_registers.items()})
        for table in scope.tables:
            self._body.jump_tables[rename(table)] = tuple(map(rename, self._body.jump_tables.pop(table, ())))
            self._scopes[-1].tables.append(rename(table))
