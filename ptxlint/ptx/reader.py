"""A module's top level. Function bodies are only skipped here, and parsed when they are asked for."""

import re
from functools import partial

from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.limits import MAX_PTX_BYTES
from ptxlint.ptx.body import STRING, BodyReader, quoted, read_file_directive, syntax_error
from ptxlint.ptx.constants import evaluate
from ptxlint.ptx.declarations import read_declaration
from ptxlint.ptx.model import Body, Function, Module, Variable
from ptxlint.ptx.operands import NAME

_IGNORED = re.compile(rf'{STRING}|//[^\n]*+|/\*.*?(?:\*/|\Z)|#[ \t]*+(?:line[ \t]++)?\d[^\n]*+|"[^\n]*+', re.DOTALL)
# Early nvcc wrote no semicolon after a prototype, which then ends at the next item.
_ITEM_WORD = r"(?:visible|extern|weak|common|entry|func|global|const|shared|local|tex|file|section|alias)\b"
_ITEM = re.compile(
    rf"""\s*+(?:
        \.version\s++(?P<version>\d++\.\d++)
      | \.target\s++(?P<target>\w++(?:\s*+,\s*+\w++)*+)
      | \.address_size\s++\d++
      | (?P<file>\.file\s++\d++\s++{STRING}(?:[ \t]*+{STRING})?(?:\s*+,\s*+\w++)*+)
      | \.loc[ \t][^\n]*+ | @@DWARF[^\n]*+ | ;
      | \.(?:pragma|alias)\b(?:[^;"]++|{STRING})*+;
      | (?P<section>\.section\s++[.\w]++\s*+\{{)
      | (?P<function>(?:\.(?:visible|extern|weak)\s*+)*+\.(?P<kind>entry|func)\b
            (?:\s*+\.attribute\s*+\((?:[^()]|\([^()]*+\))*+\))?
            \s*+(?:\((?P<results>[^()]*+)\))?\s*+(?P<name>{NAME})\s*+(?:\((?P<parameters>[^()]*+)\))?
            (?P<directives>(?:\s*+\.pragma(?:\s*+,?\s*+{STRING})++\s*+;|[^;{{}}()".]++|\.(?!{_ITEM_WORD}))*+)
            (?P<opening>[;{{]|(?=\.{_ITEM_WORD})|\Z))
      | (?P<variable>\.(?!entry|func)[^;]++);
      | (?P<end>\Z)
    )""",
    re.VERBOSE | re.ASCII,
)
_BRACE = re.compile(rf'[^{{}}"]*+(?:([{{}}])|{STRING}|"|\Z)')
_DIRECTIVE = re.compile(r"\.(\w+)((?:[\s,]++\d\w*+)*+)")
_BLANK = re.compile(r"\s*")


def read_module(text: str, name: str) -> Module:
    """Raises InputError, whose message begins with `name` and a line."""
    if len(text) > MAX_PTX_BYTES:
        raise LimitError(f"{name}: this module has over {MAX_PTX_BYTES >> 20} MB of PTX, which is ptxlint's limit")
    return _ModuleReader(_IGNORED.sub(_blanked, text.removeprefix("\ufeff").rstrip("\0 \t\r\n")), name).read()


def _blanked(match: re.Match[str]) -> str:
    found = match[0]
    return found if found[0] == '"' else " " + "\n" * found.count("\n")


class _ModuleReader:
    def __init__(self, text: str, name: str) -> None:
        self._text = text
        self._module = Module(name)
        self._counted = 0
        self._line = 1

    def read(self) -> Module:
        module, position = self._module, 0
        while True:
            item = _ITEM.match(self._text, position)
            if item is None or not (module.version or item["version"]):
                raise self._unreadable(position)
            if item["end"] is not None:
                break
            position = item.end()
            if item["version"]:
                module.version = item["version"]
            elif item["target"]:
                module.targets += tuple("".join(item["target"].split()).split(","))
            elif item["file"] and (file := read_file_directive(item["file"])):
                module.files[file[0]] = file[1]
            elif item["section"]:
                position = self._closing_brace(position, "this section") + 1
            elif item["opening"] == "{":
                position = self._function(item)
            elif item["variable"]:
                variables = self._declarations([item["variable"]], self._line_at(item.start("variable")))
                module.variables.update({variable.name: variable for variable in variables})
        if not module.targets:
            raise self._error(position, "the module has no .target; is the file cut short?")
        return module

    def _function(self, item: re.Match[str]) -> int:
        line = self._line_at(item.start("function"))
        parameters, results = (
            self._declarations((item[part] or "").split(","), line) for part in ("parameters", "results")
        )
        start, first_line = item.end(), self._line_at(item.end())
        end = self._closing_brace(start, f"the body of {quoted(item['name'])}")
        try:
            directives = {
                name: tuple(
                    count for number in numbers.replace(",", " ").split() if isinstance(count := evaluate(number), int)
                )
                for name, numbers in _DIRECTIVE.findall(item["directives"])
            }
        except ValueError:
            raise self._error(start, f"{quoted(item['directives'])} is not a list of directives") from None
        if item["name"] in self._module.functions:
            raise syntax_error(self._module.name, line, f"{quoted(item['name'])} is defined twice")
        read_body = partial(_read_body, self._module.name, self._module.files, self._text, start, end, first_line)
        self._module.functions[item["name"]] = Function(
            item["name"], item["kind"] == "entry", parameters, results, directives, line, self._line_at(end), read_body
        )
        return end + 1

    def _declarations(self, texts: list[str], line: int) -> tuple[Variable, ...]:
        variables = []
        for text in filter(str.strip, texts):
            try:
                variables += read_declaration(text, line)
            except ValueError:
                raise syntax_error(self._module.name, line, f"{quoted(text)} is not a declaration") from None
        return tuple(variables)

    def _closing_brace(self, start: int, what: str) -> int:
        depth = 1
        for brace in _BRACE.finditer(self._text, start):
            depth += (brace[1] == "{") - (brace[1] == "}")
            if depth == 0:
                return brace.start(1)
        raise self._error(start, f"no '}}' closes {what}; is the file cut short?")

    def _unreadable(self, position: int) -> InputError:
        blank = _BLANK.match(self._text, position)
        position = blank.end() if blank else position
        rest = self._text[position : position + 200].partition("\n")[0]
        if not self._module.version:
            found = f"found {quoted(rest)}" if rest else "the file is empty"
            return self._error(position, f"this is not PTX, which begins with .version: {found}")
        if self._text.find(";", position) < 0:
            return self._error(position, f"the file ends inside {quoted(rest)}; is it cut short?")
        return self._error(position, f"{quoted(rest)} does not begin a PTX declaration")

    def _error(self, position: int, cause: str) -> InputError:
        return syntax_error(self._module.name, self._line_at(position), cause)

    def _line_at(self, position: int) -> int:
        """Positions are asked for in order, so each newline is counted once."""
        self._line += self._text.count("\n", self._counted, position)
        self._counted = max(self._counted, position)
        return self._line


def _read_body(name: str, files: dict[int, str], text: str, start: int, end: int, line: int) -> Body:
    return BodyReader(name, files).read(text, start, end, line)
