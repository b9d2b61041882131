"""Random host code is compiled and run by g++. Each launch that it makes must fit a launch that was read from it."""

import random
import re
import subprocess

from ptxlint.core.formulas import evaluate, unknowns
from ptxlint.inputs.cuda.launches.entries import read_launches
from ptxlint.toolchain.preprocessed import OwnCode

PROGRAMS = 120
TYPES = {"a": "int", "b": "unsigned", "c": "long", "d": "unsigned char"}
HELPERS = """void bump(int& n) { n += 1; } void set(unsigned* n) { *n = 7; } void look(long n) {}
template <class T> T half(T n) { if (n < 4) return n; return n / 2; }
"""
RUNTIME = """#include <cstdio>
struct dim3 { unsigned x, y, z; dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {} };
void record(int program, int input, dim3 grid, dim3 block) {
    printf("%d %d %u %u %u\\n", program, input, grid.x, block.x, block.y);
}
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sites = 0

    def expression(self, depth=2):
        pick = self.random.choice
        if not depth or self.random.random() < 0.3:
            return pick([*TYPES, *TYPES, "t.x", "3", "32u", "-5", "300", "1L", "input"])
        a, b, c = (self.expression(depth - 1) for _ in range(3))
        binary = f"({a} {pick(['+', '-', '*', '&', '|', '^', '<', '>=', '==', '&&', '||'])} {b})"
        shrunk = f"({a} {pick(['/ 7', '% 5', '/ -3', '>> 2'])})"
        return pick([binary, binary, shrunk, f"({a} ? {b} : {c})", f"(({pick([*TYPES.values()])}){a})", f"half({a})"])

    def statement(self, depth, in_loop):
        pick, name, value = self.random.choice, self.random.choice([*TYPES, "t.x", "t.y"]), self.expression()
        kind = self.random.randrange(14 if depth else 8)
        if kind < 4:
            self.sites += 1
            return f"k<<<{self.sites}, {pick(['t', value, f'dim3({value}, b)'])}>>>();"
        if kind < 7:
            return pick([f"{name} = {value};", f"{name} += {value};", f"{name}++;", f"t = dim3({value});", "look(c);"])
        if kind == 7:
            jumps = [f"if ({value}) {each};" for each in ["return", *["break", "continue"] * in_loop]]
            return pick(["bump(a);", "set(&b);", f"{value} && (a = 2);", *jumps, *jumps])
        is_loop = kind in (10, 13)
        one, two = (self.block(depth - 1, is_loop or (in_loop and kind != 12)) for _ in range(2))
        return [
            f"if ({value}) {one} else {two}",
            f"{{ int a = 9; {one} }}",
            f"for (int i = 0; i < input; ++i) {one}",
            f"switch ({value} & 3) {{ case 0: {one} {pick(['break;', ''])} {pick(['case 1', 'default'])}: {two} }}",
            f"{{ auto f = [&] {one}; {name}++; f(); }}",
            f"do {one} while (0);",
        ][kind - 8]

    def block(self, depth, in_loop=False, most=3):
        return "{ " + " ".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, most))) + " }"

    def function(self, name):
        variables = " ".join(f"{type} {each} = {self.random.randrange(200)};" for each, type in TYPES.items())
        return f"void {name}(int input) {{ {variables} dim3 t(a); {self.block(2, most=10)} }}\n"


def launches_made(functions, folder):
    """The program, the input, the site and the block's x and y of each launch."""
    host = "".join(
        re.sub(r"k<<<(.*?)>>>\(\)", rf"record({seed}, input, \1)", each) for seed, each in enumerate(functions)
    )
    calls = "".join(f"run{seed}(i);" for seed in range(PROGRAMS))
    (folder / "host.cpp").write_text(
        f"{RUNTIME}{HELPERS}{host}int main() {{ for (int i = 0; i < 4; ++i) {{ {calls} }} }}"
    )
    subprocess.run(["g++", "-w", "-fwrapv", "host.cpp"], cwd=folder, check=True)
    output = subprocess.run([folder / "a.out"], capture_output=True, text=True, check=True).stdout
    return {tuple(map(int, line.split())) for line in output.splitlines()}


def launches_read(function):
    text = "__global__ void k() {}\n" + HELPERS + function
    kernels = read_launches(OwnCode(text, [("/k.cu", line) for line in range(9)]), text, ["_Z1kv"], "/k.cu").kernels
    return kernels["_Z1kv"].launches if kernels else ()


def test_no_launch_that_is_read_is_wrong(tmp_path):
    functions = [Generator(seed).function(f"run{seed}") for seed in range(PROGRAMS)]
    made = {(seed, site, x, y) for seed, _, site, x, y in launches_made(functions, tmp_path)}
    read = list(map(launches_read, functions))
    settled = 0
    for seed, site, x, y in made:
        fitting = [
            each
            for each in read[seed]
            if each.grid[0] in (site, None) and each.block[0] in (x, None) and each.block[1] in (y, None)
        ]
        assert fitting, (functions[seed], site, x, y)
        settled += any(None not in each.block for each in fitting)
    assert settled > len(made) / 4


def without_wrapping(function):
    """Formulas take sizes not to wrap, so no unsigned value is read. More of the values come from the input."""
    function = re.sub(r"unsigned(?! char)", "int", function).replace("32u", "input").replace("set(&b)", "look(b)")
    return re.sub(r"t\.x(?! \+?= |\+\+)", "input", function).replace("t.x +=", "t.x =").replace("t.x++", "b++")


def test_no_formula_or_condition_that_is_read_is_wrong(tmp_path):
    functions = [without_wrapping(Generator(seed).function(f"run{seed}")) for seed in range(PROGRAMS)]
    read = [[sizes for launch in launches_read(each) for sizes in launch.host_sizes] for each in functions]
    computed = 0
    for seed, given, site, x, _ in launches_made(functions, tmp_path):
        for sizes in (each for each in read[seed] if each.grid[0] == site):
            numbers = {name: given for name in unknowns(sizes.block[0], *sizes.conditions) if name.startswith("input#")}
            threads = evaluate(sizes.block[0], numbers)
            assert threads is None or threads % (1 << 32) == x, (functions[seed], site, given)
            assert all(evaluate(test, numbers) != 0 for test in sizes.conditions), (functions[seed], site, given)
            computed += threads is not None and bool(unknowns(sizes.block[0]))
    assert computed > PROGRAMS
