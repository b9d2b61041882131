import pytest

from ptxlint.source.outline import Function, Outline

CUDA = """\
#define OPEN { \\
    (
namespace app { extern "C" {
struct __align__(16) Pair { float x, y; };
template <int N = (1 > 0)>
__global__ void __launch_bounds__(256, (2))
tile(float* a) {
#if FAST
    if (a) {
#else
    if (!a) {
#endif
        printf("}"); /* } */ char c = '}'; int big = 1'000;
    }
}
struct Op { __device__ float operator()(float x) const { return x; } };
} }
__kernel __attribute__((reqd_work_group_size(8, 8, 1))) void blur(__global float* a) {}
"""


@pytest.mark.parametrize(
    ("line", "function"),
    [
        (4, None),
        (5, Function("tile", 5, 15)),
        (15, Function("tile", 5, 15)),
        (16, Function("operator()", 16, 16)),
        (17, None),
        (18, Function("blur", 18, 18)),
    ],
)
def test_functions_of_c(line, function):
    assert Outline(CUDA, ".cu").function_at(line) == function


def test_the_innermost_python_function_begins_at_its_decorator():
    outline = Outline("def make():\n    @jit(\n        1)\n    def k(a):\n        pass\n    return k\n", ".py")
    assert (outline.function_at(2), outline.function_at(6)) == (Function("k", 2, 5), Function("make", 1, 6))


def test_functions_of_fortran():
    text = "module m\ncontains\nattributes(global) SUBROUTINE k(a)\nif (a) then\nend if\nend subroutine k\nend module"
    assert [Outline(text, ".cuf").function_at(line) for line in (2, 5, 7)] == [None, Function("k", 3, 6), None]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".cu", 'puts("// mark \\" // mark"); puts(R"x(\n)" // mark)x");\nf(\'"\'); // mark "'),
        (".cu", "/* a\n\n mark */"),
        (".py", '\'# mark\'\n""" # mark\n"""; x = a // mark  # mark'),
        (".f90", "print *, '! mark'\nCall mark\nx = 1 ! mark"),
        (".f", "      call mark\n\nC mark"),
    ],
)
def test_only_comments_are_comments(suffix, text):
    assert [comment.line for comment in Outline(text, suffix).comments("mark")] == [3]
