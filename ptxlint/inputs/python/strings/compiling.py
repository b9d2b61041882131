"""Compiles the forms of one string, for `check` and for `run`."""

from collections.abc import Callable, Iterable, Sequence

from ptxlint.core.settings import Settings
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.content import entry_names
from ptxlint.inputs.cuda.embedded import Text, Written, load_embedded
from ptxlint.inputs.python.strings.dialects import Form
from ptxlint.inputs.unit import KernelHints, Loaded, Unit
from ptxlint.ptx.names import is_mangled, parameter_types, source_name
from ptxlint.source.kernels import kernel_definitions, parameter_names
from ptxlint.source.outline import Outline
from ptxlint.source.parameter_types import ParameterTypes


def first_that_compiles(forms: Iterable[Form], compile_one: Callable[[Form], list[Loaded]]) -> list[Loaded]:
    # Of the texts for one set of headers, the last is the most like what the library compiles.
    errors: dict[str | None, SourceError] = {}
    for form in forms:
        if not (form.stand_ins in errors and errors[form.stand_ins].missing_header):
            try:
                return compile_one(form)
            except SourceError as error:
                errors[form.stand_ins] = error
    real, stood_in = errors[None], next((error for folder, error in errors.items() if folder), None)
    if real.missing_header and stood_in and not stood_in.missing_header:
        cause = str(stood_in).rpartition("; ")[0]
        advice = "fix that, or name an environment that has the library's own headers with --python"
        raise SourceError(f"{cause}; {advice}", None)
    raise real


def compile_form(path: str, form: Form, lines: Sequence[Written], settings: Settings) -> list[Loaded]:
    results = load_embedded(path, {"string.cu": Text(form.text, lines)}, form.options, settings, form.stand_ins)
    return [_with_parameters(result, form) if isinstance(result, Unit) else result for result in results]


def _with_parameters(unit: Unit, form: Form) -> Unit:
    """Every entry gets hints. The engine would look for the names in the Python around the string."""
    definitions = list(kernel_definitions(Outline(form.text, ".cu").code_lines))
    types, hints = ParameterTypes(form.text, form.options), {}
    for entry in entry_names(unit.text):
        namesakes = [definition for definition in definitions if definition.name == source_name(entry)]
        names = parameter_names(form.text, ".cu", namesakes[-1].line if namesakes else 0)
        compiled = parameter_types(entry) if is_mangled(entry) else []
        # Of the arms of an `#if`, it is not known which was compiled.
        declared = types.of(namesakes[0], names, compiled) if len(namesakes) == 1 or (namesakes and compiled) else ()
        hints[entry] = unit.hints.get(entry, KernelHints())._replace(parameter_names=names, declared_types=declared)
    return unit._replace(hints=hints)
