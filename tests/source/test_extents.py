import pytest

from tests.source.support import line_of


@pytest.mark.parametrize(
    ("text", "extents"),
    [
        ("__shared__ float tile[32][33];", (32, 33)),
        ("#define N 16\n__shared__ float other[4], tile[N][N + 1];", (16, 17)),
        ("constexpr int W = 8, H = W * 2;\n__shared__ float tile[H][W];", (16, 8)),
        ("const int N = 8;\nconst int N = 16;\n__shared__ float tile[N][4];", (None, 4)),
        ("template <int N>\n__shared__ float tile[N][sizeof(T)];", (None, None)),
        ("#define N N\n__shared__ float tile[N];", (None,)),
        ("extern __shared__ float tile[];", (None,)),
        ("#define N 16 // rows\n__shared__ float tile[N /* [2] */]\n    [1 << 3];", (16, 8)),
        ("/* N = 4; */ const int N = 8u;\n__shared__ float tile[N];", (8,)),
        ("void f() { const int N = 4; }\nconst int N = 8;\nvoid k() { __shared__ float tile[N]; }", (8,)),
        ("template <int M = 2, int N = 4,\nint K> void k() { __shared__ float tile[N]; }", (None,)),
        ("N = 16\ndef k(N):\n    tile = cuda.shared.array(N, float32)", (None,)),
        ("S = (4, 8)\ntile = cuda.shared.array(\n    dtype=float32, shape=S)", (4, 8)),
        ("N = 16  # rows\ntile = cuda.shared.array((N, N // 2), float32)", (16, 8)),
        ("tile = cuda.shared.array(shape=64, dtype=float32)", (64,)),
    ],
)
def test_extents(text, extents):
    line = line_of(text + " @", "k.py" if "cuda." in text else "k.cu")
    assert line.arrays("shared")[0].extents == extents
