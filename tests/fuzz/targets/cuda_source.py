"""The census, the launch reader, and the questions that rules and editors ask of C++ source."""

import os
from pathlib import Path

from ptxlint.core.sources import Sources
from ptxlint.inputs.c.census import skipped_in_build, skipped_whole
from ptxlint.inputs.cuda.launches.entries import read_launches
from ptxlint.source import holders, kernels, regions, scopes, spans, structs
from ptxlint.source.outline import Outline
from ptxlint.source.queries.files import SourceFiles
from ptxlint.toolchain.preprocessed import own_code
from tests.fuzz.damage import damaged_text
from tests.inputs import test_launches
from tests.source.support import ask_everything

_KERNELS = """\
#define MAKE(name) __global__ void name() { \\
}
typedef struct P { float x, y; } P;
const char* text = R"(__global__ void inside(int n) {})";
#if 0
template <class T, int N> __global__ void __launch_bounds__(64) t(T* a) { __shared__ T s[N][N + 1]; }
#endif
__global__ void k(int n, float x) { x = n > 1 ? 2.0 * x : x; }
"""
_ENTRIES = ("_Z1kif", "k", "_Z1tIfLi1EEvPT_")
_WORDS = (
    *("dim3", "auto", "k", "t<float, 1>", "main()", "sizeof(P)", "sizeof", "{}", "()", "[]{}", "&n", "*n", "n++", "''"),
    *("1 / 0", "1 % 0", "1 << 99999999999", "1 >> -1", "1e308 * 1e308", "(int)1e999", "ceil(1e999)", "sqrt(-1)", "1'0"),
    *(
        "log2(0)",
        "pow(9, 999)",
        "0x1p99999",
        "'\\x'",
        "'ab'",
        "1.0_km",
        "0b2",
        "min()",
        "goto",
        "return",
        "else",
        "...",
    ),
    *("template", "typename", "operator", "using", "namespace", "enum", "switch", "case", "::", "dim3(1, 2, 3, 4)"),
)


def seeds():
    cases = test_launches.test_the_block.pytestmark[0].args[1]
    programs = [f"{_KERNELS}{before}\n{test_launches.in_main(body)}\n" for before, body, _ in cases]
    samples = (path.read_text() for path in sorted(Path(__file__).parents[3].glob("samples/*/bad.cu")))
    return programs + [text for text in samples if "<<<" in text]


def mutated(text, random):
    """Mostly the host code, which comes last."""
    start = random.choice([0, *[text.find("\n", len(_KERNELS) - 1) + 1] * 3])
    return text[:start] + damaged_text(text[start:], random, _WORDS)


def check(text):
    path = os.path.abspath("k.cu")
    Path(path).write_bytes(text.encode())
    sources = Sources([os.curdir])
    lines = sources.lines(path) or [""]
    text = "\n".join(lines)
    code = own_code(f'# 1 "{path}"\n{text}', lambda _: True)
    read_launches(code, text, _ENTRIES, path)
    list(skipped_in_build(".entry k() { .loc 1 8 0 }", path, {path: text}, code))
    list(skipped_whole(path, text, "is skipped"))
    outline = Outline(text, ".cu")
    list(outline.comments("ptxlint"))
    files = structs.definitions_for(sources, [path])
    for struct in [struct for file in files for struct in file.structs][:4]:
        holders.moved_holders(files, struct, "16")
    for region in regions.regions(path, sources):
        for function in outline.functions:
            scopes.local_variables(region, function)
    queries = SourceFiles(sources)
    for number, line in list(enumerate(lines, 1))[len(text) % 8 :: 8][:8]:
        kernels.parameter_names(text, ".cu", number)
        spans.span(line, len(line) // 2, path)
        if source := queries.line(path, number, is_c=True):
            ask_everything(source)
