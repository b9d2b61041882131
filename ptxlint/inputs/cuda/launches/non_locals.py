"""The global variables and the data members that hold a size which comes from outside the file.

Their writes are not followed in order. One counts as an input only if no write of it in the file may clamp it.
"""

import re

from ptxlint.inputs.cuda.launches.program import Declared, Program
from ptxlint.inputs.cuda.launches.terms import Origin, Role, Unknown
from ptxlint.inputs.cuda.launches.uses import Uses
from ptxlint.source.syntax import descendants, operands

_READS_INPUT = re.compile(r"(?:std::)?(?:ato[il]l?|(?:str|s)to[ilu]\w*)\s*\(")
_COPIES = re.compile(r"[A-Za-z_]\w*(?:(?:\.|->)\w+(?:\(\d*\))?|\[\d+\])*")


class NonLocals:
    def __init__(self, program: Program, uses: Uses) -> None:
        self._program = program
        self._uses = uses
        self._inputs: dict[Declared, Unknown | None] = {}
        self._reads: dict[tuple[Declared, Declared], Unknown | None] = {}

    def read(self, variable: Declared, reader: Declared) -> Unknown | None:
        """Returns the term of an integer variable. Reads share one if their function cannot change the variable."""
        if variable not in self._inputs:
            self._inputs[variable] = self._as_input(variable)
        source = self._inputs[variable]
        if source is None:
            return None
        fresh = Unknown(name=variable.base_name, follows=(source,))
        if (variable, reader) not in self._reads:
            self._reads[variable, reader] = None if self._may_change(variable.base_name, reader) else fresh
        return self._reads[variable, reader] or fresh

    def _as_input(self, variable: Declared) -> Unknown | None:
        program, name = self._program, variable.base_name
        assigned = self._assigned_to(name)
        is_read_in = any(_READS_INPUT.match(text) for text in assigned)
        # With a `main` in sight, what looks like a copy of a size is as likely a copy of a constant.
        is_set_by_callers = "main" not in program.declared and variable.is_member and self._has_no_default(variable)
        if not (is_read_in or is_set_by_callers):
            return None
        for text in assigned:
            is_default = is_read_in and text.isdigit()
            if text in program.declared or not (_READS_INPUT.match(text) or _COPIES.fullmatch(text) or is_default):
                return None
        source = Unknown(Origin.INPUT, name)
        if any(map(self._is_compared, {name, *filter(_COPIES.fullmatch, assigned)})):
            source.roles.add(Role.MAY_BE_TESTED)
        return source

    def _has_no_default(self, variable: Declared) -> bool:
        return self._program.tree.text(variable.node.child_by_field_name("default_value")) in ("", "0")

    def _assigned_to(self, name: str) -> list[str]:
        """The text of each value but 0 that is assigned to the name, or that a constructor initialises it with."""
        text, found = self._program.tree.text, []
        for function in self._hosts_with(name):
            for node in descendants(function.node, {"assignment_expression", "field_initializer"}):
                target, value = operands(node)[0], operands(node)[-1]
                if text(target).removeprefix("this->") != name:
                    continue
                if node.type == "field_initializer":
                    found.append(text(value)[1:-1])
                else:
                    is_plain = text(node.child_by_field_name("operator")) == "="
                    found.append(text(value if is_plain else node))
        return [value for value in found if value not in ("", "0")]

    def _is_compared(self, spelling: str) -> bool:
        mention = re.compile(rf"(?<!\w){re.escape(spelling)}(?!\w)")
        tested = (side for function in self._hosts_with(spelling) for side in self._program.ordered_operands(function))
        return any(map(mention.search, tested))

    def _hosts_with(self, spelling: str) -> list[Declared]:
        return [function for function in self._program.functions if _is_host_with(function, spelling)]

    def _may_change(self, name: str, reader: Declared) -> bool:
        """True if the function, or one that it names, writes the variable or lets it escape."""
        program = self._program
        reached, words = {reader}, set(program.words.get(reader, ()))
        while named := {function for function in program.functions if function.base_name.encode() in words} - reached:
            reached |= named
            words.update(*(program.words[function] for function in named))
        hosts = (function for function in reached if not function.is_kernel)
        return any(self._uses.changes(name, host.node) or _is_host_with(host, f"this->{name}") for host in hosts)


def _is_host_with(function: Declared, spelling: str) -> bool:
    return not function.is_kernel and spelling.encode() in (function.node.text or b"")
