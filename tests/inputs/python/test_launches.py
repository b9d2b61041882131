"""What the source says of a launch. Errors rest on it, so a doubt must give None."""

import itertools
import random
import sys
from textwrap import indent

import numpy as np
import pytest

from ptxlint.inputs.python.evaluate.origins import Tracer
from ptxlint.inputs.python.signature.launches import find_launches, read_launch

HEAD = "import math, sys\nimport numpy as np\nfrom numba import cuda\n"
UNKNOWN = (None, None, None)
SETS_IT_ON_A_GPU = """\
    def __init__(self, gpu):
        if gpu:
            self.n = 32
    def run(self):
        k[1, self.n]()
"""


@pytest.fixture
def launches(opened):
    def read(text):
        project, module = opened(HEAD + text)
        return [each for site in find_launches(module, Tracer(project)) for each in read_launch(site, project)]

    return read


def test_a_whole_launch(launches):
    (launch,) = launches(
        "def sample(shape):\n    return np.random.default_rng(1).integers(0, 9, shape).astype(np.float32)\n"
        "a = sample((45, 80))\n"
        "k[(5, a.shape[0]), (16, 4), 0, 4 * 64](cuda.to_device(a), np.float32(0.5), a.size)"
    )
    assert (launch.line, launch.block, launch.grid, launch.shared_bytes) == (7, (16, 4, 1), (5, 45, 1), 256)
    assert (launch.arguments, launch.shapes) == ((None, 0.5, 3600), ((45, 80), None, None))


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("k[1, (64, 64)]()", [(64, 64, 1)]),
        ("k[1, (32, int(sys.argv[1]))]()", [(32, None, 1)]),
        ("k[1, unknown()]()", [UNKNOWN]),
        ("k[1, int(sys.argv[1]) if len(sys.argv) > 1 else 64]()", [(None, 1, 1), (64, 1, 1)]),
        ("def config(n):\n    return n, 2 * n\nk[config(16)]()", [(32, 1, 1)]),
        ("def f(block=(8, 8)):\n    k[1, block]()", [(8, 8, 1)]),
        ("def f(n=8):\n    k[1, n]()\nf(**options)", [UNKNOWN]),
        ("def f(n):\n    return k[1, n]\nf(96)", [(96, 1, 1)]),
        ("C = {'n': 96}\nk[1, C['n']]()", [(96, 1, 1)]),
        ("C = {'n': 96}\nC.update(load())\nk[1, C['n']]()", [UNKNOWN]),
        ("b = [64, 64]\nalias = b\nalias[1] = 4\nk[1, b]()", [UNKNOWN]),
        ("n = 2048\ndef tune():\n    global n\n    n = 64\nk[1, n]()", [UNKNOWN]),
        ("n = 2048\ndef f():\n    k[1, n]()\nn = 64\nf()\nn = 32", [(64, 1, 1)]),
        ("n = 32\nwhile more():\n    k[1, n]()\n    n *= 2", [UNKNOWN]),
        ("n = 2048\n[k[1, n]() for n in sizes()]", [UNKNOWN]),
        ("for n in (512, 2048):\n    if n > 1024:\n        continue\n    k[1, n]()", [(512, 1, 1)]),
        ("for n in (512, 2048):\n    if n <= limit():\n        k[1, n]()", [UNKNOWN]),
        ("n = 2048\nif n > limit():\n    n = 256\nk[1, n]()", [(256, 1, 1), UNKNOWN]),
        ("try:\n    k[1, 2048]()\nexcept Exception:\n    pass", [UNKNOWN]),
        ("big = ask()\nn = 2048 if big else 64\nif not big:\n    k[1, n]()", [(64, 1, 1)]),
        ("mode = ask()\nn = 2048 if mode == 1 else 64\nif mode != 1:\n    k[1, n]()", [UNKNOWN]),
        ("s = ask()\nif isinstance(s, int):\n    s = (s,)\nk[1, (16,) * len(s)]()", [UNKNOWN]),
        ("s = (4, 5)\nif isinstance(s, int):\n    s = (s,)\nk[1, (16,) * len(s)]()", [(16, 16, 1)]),
        ("class A:\n    def run(self, n):\n        k[1, n]()\nother.run(2048)", [UNKNOWN]),
        (
            "class A:\n    def __init__(self, n):\n        self.n = n\n    def run(self):\n        k[1, self.n]()\n"
            "A(32).run()\nb = A(64)\nb.run()",
            [(32, 1, 1), (64, 1, 1)],
        ),
        (
            "class A:\n    def __init__(self):\n        self.n = 2048\n    def run(self):\n        k[1, self.n]()\n"
            "a = A()\na.n = 64\na.run()",
            [UNKNOWN],
        ),
        (f"class A:\n{SETS_IT_ON_A_GPU}", [(32, 1, 1)]),
        (f"class A(Base):\n{SETS_IT_ON_A_GPU}", [UNKNOWN]),
        (f"class A:\n    n = 64\n{SETS_IT_ON_A_GPU}", [UNKNOWN]),
        ("def config(x=8, y=8):\n    return x, y\nsizes = (1, 32)\nk[1, config(*sizes)]()", [(1, 32, 1)]),
        ("def config(x=8, y=8):\n    return x, y\nk[1, config(*load())]()", [(None, None, 1)]),
        ("n = ask()\nif n:\n    from math import ceil\nif n > 1:\n    k[1, ceil(31.5)]()", [(32, 1, 1)]),
    ],
)
def test_blocks(launches, text, blocks):
    assert [launch.block for launch in launches(text)] == blocks


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("(n + t - 1) // t", True),
        ("(n + (t - 1)) // t", True),
        ("(n - 1) // t + 1", True),
        ("n // t + 1", True),
        ("-(-n // t)", True),
        ("int(math.ceil(n / t))", True),
        ("int(np.ceil(n / t))", True),
        ("n // t", False),
        ("(n + t) // t - 1", False),
        ("(n + 31) // 32", False),
        ("min(4, (n + t - 1) // t)", False),
    ],
)
@pytest.mark.parametrize("sizes", ["1000, 128", "ask(), 128", "ask(), ask_again()"])
def test_a_grid_that_is_rounded_up(launches, sizes, grid, expected):
    (launch,) = launches(f"n, t = {sizes}\nblocks = {grid}\nk[blocks, t]()")
    assert launch.is_rounded_up == expected


def test_a_grid_that_fits_exactly_has_no_spare_threads(launches):
    assert not any(each.is_rounded_up for each in launches("k[(1024 + 127) // 128, 128]()\nk.forall(256, 64)()"))


def test_forall_leaves_the_block_to_the_driver(launches):
    (launch,) = launches("a = np.ones(1500)\nk.forall(a.size)(a)")
    assert (launch.elements, launch.block, launch.is_rounded_up) == (1500, (None, 1, 1), True)


@pytest.mark.parametrize(
    "expression",
    [
        "a.T",
        "a[1:-1, ::2]",
        "a[2]",
        "a[:, None]",
        "a.reshape(-1, 4)",
        "a.ravel()",
        "np.zeros_like(a[0]) * 2 + a",
        "np.arange(3)[:, None] * np.arange(2, 11, 3)",
        "np.array([[1, 2, 3], [4, 5, 6]])",
        "np.linspace(0, 1, 7)",
        "np.random.rand(*a.shape)",
    ],
)
def test_shapes_are_numpys(launches, expression):
    (launch,) = launches(f"a = np.zeros((6, 10))\nk[1, 1]({expression})")
    assert launch.shapes == (eval(expression, {"np": np, "a": np.zeros((6, 10))}).shape,)


@pytest.mark.parametrize(
    ("change", "shape"),
    [
        ("a[0] = 1", (8,)),
        ("for step in steps():\n    k[1, 1](a)\n    a, b = b, a\n    continue", None),
        ("a.resize(4)", None),
        ("a.shape = (2, 4)", None),
        ("a = a[a > 0]", None),
        ("a = a + other()", None),
    ],
)
def test_an_array_that_may_have_changed_its_shape(launches, change, shape):
    assert launches(f"a, b = np.zeros(8), np.zeros(8)\n{change}\nk[1, 1](a)")[-1].shapes == (shape,)


def test_arrays_of_one_shape_that_swap_places_keep_it(launches):
    (launch,) = launches("a, b = np.zeros(8), np.ones(8)\nfor i in steps():\n    k[1, 1](a, i)\n    a, b = b, a")
    assert (launch.shapes, launch.arguments) == (((8,), None), (None, None))


def random_block(rng, depth, in_loop=False, in_function=False):
    def number():
        name, other = rng.choice("xy"), rng.choice("xy")
        return rng.choice([name, str(rng.randint(1, 4)), f"{name} + {other}", f"{name} * 2", f"pick({name})"])

    def test():
        return rng.choice(["P", "not P", "Q", "P and Q", f"{number()} > 2", f"{number()} > R"])

    lines = []
    for _ in range(rng.randint(1, 3)):
        kinds = ["bind", "bind", "launch", "swap"] + ["if", "if", "for", "leave"] * bool(depth)
        kind = rng.choice(kinds + ["call"] * (not in_function))
        if kind == "if":
            arms = [indent(random_block(rng, depth - 1, in_loop, in_function), "    ") for _ in range(2)]
            lines.append(f"if {test()}:\n{arms[0]}" + rng.choice(["", f"\nelse:\n{arms[1]}"]))
        elif kind == "for":
            body = indent(random_block(rng, depth - 1, True, in_function), "    ")
            lines.append(f"for {rng.choice('xyi')} in (1, 3):\n{body}")
        else:
            leave = "continue" if in_loop else "return" if in_function else "pass"
            simple = {
                "bind": f"{rng.choice('xy')} = {number()}",
                "swap": "x, y = y, x",
                "launch": f"k[{number()}, {number()}]({number()})",
                "call": f"helper({number()}, {number()})",
                "leave": f"if {test()}:\n    {leave}",
            }
            lines.append(simple[kind])
    return "\n".join(lines)


def real_launches(text):
    """By running the program with each value of its inputs."""
    made = set()

    class Kernel:
        def __getitem__(self, configuration):
            return lambda n: made.add((sys._getframe(1).f_lineno, *configuration, n))

    for p, q, r in itertools.product((0, 1), (0, 1), (0, 2, 3, 1 << 30)):
        exec("\n" * HEAD.count("\n") + text, {"k": Kernel(), "P": p, "Q": q, "R": r})
    return made


@pytest.mark.parametrize("seed", [0, 9, 23])
def test_every_launch_that_is_claimed_really_happens(launches, seed):
    rng, whole = random.Random(seed), 0
    for _ in range(60):
        helper = indent(random_block(rng, 2, in_function=True), "    ")
        text = (
            f"def pick(n):\n    if n > 2:\n        return n - 1\n    return n + 1\ndef helper(x, y):\n{helper}\n"
            f"x, y = 1, 2\n{random_block(rng, 2)}\nhelper(x, y)\n"
        )
        real = real_launches(text)
        for launch in launches(text):
            claimed = (launch.line, launch.grid[0], launch.block[0], (*launch.arguments, None)[0])
            if None not in claimed:
                whole += 1
                assert claimed in real, text
    assert whole > 30
