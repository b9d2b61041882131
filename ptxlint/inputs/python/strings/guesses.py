"""Evaluates a string that is formatted with values which only a run would give, such as an array's size or dtype.

An expression that cannot be evaluated is taken apart, down to the parts that fail. A `Hole` stands for each of those.
Formatted as text it leaves a mark, which `Guesser.filled` replaces with a type or a number, by what stands around it.
"""

from __future__ import annotations

import ast
import builtins
import copy
import re
from typing import Any, NamedTuple

from ..evaluate.failures import Unavailable
from ..evaluate.literals import GLOBAL
from ..evaluate.origins import Tracer
from ..evaluate.scopes import Origin, Scope, lineage
from ..evaluate.source import END, start

_TYPE_NAME = re.compile(r"type|precision|\breal\b|_t\b", re.IGNORECASE)
_TYPE_POSITIONS = (
    r"(?<!\w)@[ \t]+[A-Za-z_]",
    r"(?:\btypedef|\bconst|__shared__|cast<|sizeof\(|complex<|\busing\s+\w+\s*=)\s*@(?!\w)",
    r"(?:__global__[^;{]*[(,]|[;{}])\s*@\s*[*&]",
    r"[=*+-]\s*\(@\s*\**\)\s*[\w(]",
    r"#\s*define\s+(?:T|\w*(?:_t|(?i:type|real|float)))[ \t]+@",
)
"""Where C++ can only have a type. `@` is the mark."""
_FORMAT_FIELD = re.compile(r"(?<!\{)\{([\w.\[\]]+)(?:[:!][^{}]*)?\}")
_PERCENT_FIELD = re.compile(r"%\((\w+)\)[\d.]*[sdifg]")
_DOLLAR_FIELD = re.compile(r"\$(\{[^{}\n]+\}|[A-Za-z_]\w*)")
_JINJA_FIELD = re.compile(r"\{\{-?(\s*[A-Za-z_][^{};,\n]*?)-?\}\}")
_JINJA_STATEMENT = re.compile(r"\{%-?\s*el(?:se|if)\b.*?\{%-?\s*endif\s*-?%\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
"""What is left is each `if`'s first branch, and one pass of each loop."""
_MARK = re.compile("\x01[0-9]+\x02")
_PREAMBLE = re.compile(rf"\A(\s*){_MARK.pattern}(?=[ \t]*\n)")
"""A placeholder that has the first line to itself stands for includes, which may be none."""
_MAX_DEPTH = 40


class Guess(NamedTuple):
    number: int
    type: str


GUESSES = (Guess(32, "float"), Guess(3, "double"), Guess(32, "int"), Guess(3, "long long"), Guess(128, "float"))
"""The first two that compile are used, and a finding must hold for both. So they differ in all that rules look at."""


class Hole(int):
    mark: str

    def __str__(self) -> str:
        return self.mark

    __repr__ = __str__

    def __format__(self, specification: str) -> str:
        return format(int(self), specification) if specification else self.mark

    def __add__(self, other: Any) -> Any:
        return self.mark + other if isinstance(other, str) else int(self) + other

    def __radd__(self, other: Any) -> Any:
        return other + (self.mark if isinstance(other, str) else int(self))


class Branch:
    """Which side to take of each test that cannot be evaluated, as in `"float" if a.itemsize == 4 else "double"`."""

    def __init__(self) -> None:
        self.number = 0
        self.count = 1
        """The most sides of any that was met."""

    def chosen(self, origins: list[Origin]) -> Origin:
        self.count = max(self.count, len(origins))
        return origins[min(self.number, len(origins) - 1)]


class Guesser:
    def __init__(self, tracer: Tracer, guess: Guess, branch: Branch) -> None:
        self._branch = branch
        self._tracer = tracer
        self._guess = guess
        self._marks: dict[str, int] = {}
        self._is_type: dict[str, bool] = {}
        self.guessed: list[str] = []
        """The expressions that holes stand for."""
        self._templates: list[str] = []
        """The strings with a kernel that were met on the way."""

    def code(self, node: ast.expr, scope: Scope) -> str | None:
        """Where whatever fills in a template cannot be run, holes take the place of its placeholders."""
        text = as_text(self.value(node, scope))
        if not GLOBAL.search(text):
            if not self._templates:
                return None
            text, self.guessed = self._templates[0], []
        return self.filled(_PREAMBLE.sub(r"\1", self._with_holes(text)))

    def _with_holes(self, template: str) -> str:
        def hole(placeholder: re.Match[str]) -> str:
            self.guessed.append(placeholder[1].strip(" {}"))
            return self._hole().mark

        if re.search(r"\)\s*\{\{\s*$", template, re.MULTILINE):
            return _FORMAT_FIELD.sub(hole, template).replace("{{", "{").replace("}}", "}")
        if _PERCENT_FIELD.search(template):
            return _PERCENT_FIELD.sub(hole, template).replace("%%", "%")
        return _JINJA_FIELD.sub(hole, _DOLLAR_FIELD.sub(hole, _JINJA_STATEMENT.sub("", template)))

    def _hole(self) -> Hole:
        hole = Hole(self._guess.number)
        hole.mark = f"\x01{self._marks.setdefault(self.guessed[-1], len(self._marks))}\x02"
        return hole

    def instance(self, name: str, code: str) -> str:
        """`scale<@, @>`, where the template's own parameters in `code` tell a type from a number."""
        template, _, arguments = name.partition("<")
        declared = re.search(rf"template\s*<([^;{{]*?)>[^;{{<]*\b{re.escape(template.split('::')[-1])}\s*\(", code)
        for parameter, argument in zip(declared[1].split(",") if declared else (), arguments.split(","), strict=False):
            if mark := _MARK.fullmatch(argument.strip(" >")):
                self._is_type[mark[0]] = re.match(r"\s*(?:typename|class)\b", parameter) is not None
                name = name.replace(mark[0], "true") if re.match(r"\s*bool\b", parameter) else name
        return self.filled(name)

    def option(self, word: str, code: str) -> str:
        """`-DT=@`, where the uses of the macro in `code` tell a type from a number."""
        if definition := re.fullmatch(rf"-D\s*(\w+)=({_MARK.pattern})", word):
            macro, mark = definition.groups()
            self._is_type[mark] = _stands_for_type(mark, re.sub(rf"\b{macro}\b", mark, code))
        return self.filled(word)

    def filled(self, text: str) -> str:
        for expression, number in self._marks.items():
            mark = f"\x01{number}\x02"
            is_type = self._is_type.get(mark) or _TYPE_NAME.search(expression) or _stands_for_type(mark, text)
            # As a part of a name, such as `sum_{dtype}`, anything will do.
            text = re.sub(rf"(?<=\w){mark}|{mark}(?=_)", "0" if is_type else str(self._guess.number), text)
            text = text.replace(mark, self._guess.type if is_type else str(self._guess.number))
        return text

    def value(self, node: ast.expr, scope: Scope, depth: int = 0) -> Any:
        try:
            return self._noting_template(scope.evaluate(node))
        except Unavailable:
            pass
        known = len(self.guessed)
        try:
            if depth < _MAX_DEPTH:
                return self._noting_template(self._from_parts(node, scope, depth + 1))
        except Exception:  # Whatever the user's code makes of a hole.
            pass
        self.guessed[known:] = [ast.unparse(node)]
        return self._hole()

    def _noting_template(self, value: Any) -> Any:
        if isinstance(value, str) and GLOBAL.search(value):
            self._templates.insert(0, value)
        return value

    def _from_parts(self, node: ast.expr, scope: Scope, depth: int) -> Any:
        if isinstance(node, ast.Name) and (extended := _last_extension(node, scope)):
            return self.value(*extended, depth)
        origin = self._branch.chosen(self._tracer.origins(Origin(node, scope)))
        if origin.node is not node and isinstance(origin.node, ast.expr):
            return self.value(origin.node, origin.scope, depth)
        if isinstance(node, ast.Name):
            raise LookupError(node.id)
        values: dict[str, Any] = {}
        rebuilt = self._with_names_for_parts(node, scope, depth, values)
        code = compile(ast.fix_missing_locations(ast.Expression(rebuilt)), scope.source.path, "eval")
        try:
            return eval(code, values)
        except TypeError:  # `code.replace("SIZE", hole)`
            if not isinstance(node, ast.Call):
                raise
            return eval(code, {name: str(each) if isinstance(each, Hole) else each for name, each in values.items()})

    def _with_names_for_parts(self, node: ast.expr, scope: Scope, depth: int, values: dict[str, Any]) -> ast.expr:
        """A copy of `node` whose operands are names, and in `values` what those stand for."""
        if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.DictComp):
            names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
            own = {each.id for each in names if isinstance(each.ctx, ast.Store)} | set(vars(builtins))
            values.update({each.id: self.value(each, scope, depth) for each in names if each.id not in own})
            return node

        def replaced(part: Any) -> Any:
            if isinstance(part, list):
                return list(map(replaced, part))
            if isinstance(part, ast.FormattedValue | ast.keyword | ast.Starred | ast.Slice):
                return with_parts_replaced(part)
            if isinstance(part, ast.Constant):
                self._noting_template(part.value)
            if not isinstance(part, ast.expr) or isinstance(part, ast.Constant):
                return part
            value = self.value(part, scope, depth)
            values[name := f"part{len(values)}"] = value
            return ast.Name(name, ast.Load())

        def with_parts_replaced(whole: ast.AST) -> Any:
            whole = copy.copy(whole)
            for field, part in ast.iter_fields(whole):
                setattr(whole, field, part if field == "format_spec" else replaced(part))
            return whole

        result: ast.expr = with_parts_replaced(node)
        return result


def _stands_for_type(mark: str, code: str) -> bool:
    return any(re.search(position.replace("@", mark), code) for position in _TYPE_POSITIONS)


def as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "\n".join(map(as_text, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)


def _last_extension(name: ast.Name, scope: Scope) -> tuple[ast.expr, Scope] | None:
    """`code + more`, if the last statement to bind `code` is `code += more`."""
    home = next((outer for outer in lineage(scope) if outer.binds(name.id)), scope)
    steps = home.writers(name.id, start(name) if home is scope else END)
    if not steps or not isinstance(last := steps[-1].node, ast.AugAssign):
        return None
    before = ast.copy_location(ast.Name(name.id, ast.Load()), last)
    return ast.copy_location(ast.BinOp(before, last.op, last.value), last), home
