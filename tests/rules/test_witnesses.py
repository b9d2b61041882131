"""What a safety finding says that it saw."""

from pathlib import Path

import pytest

import ptxlint
from ptxlint.core.finding import Frame

SAMPLES = Path(__file__).parents[2] / "samples"


def finding(rule):
    report = ptxlint.check(SAMPLES / rule / "bad.cu.ptx", select=[rule], ptxas="off", block=256, cache=False)
    (only,) = report.findings
    return only


@pytest.mark.parametrize(
    ("rule", "witness"),
    [
        (
            "shared-race",
            "thread 0 writes `tile[0]` on line 11 in the loop's next iteration, "
            "while thread 255 may still read it on line 13",
        ),
        ("global-race", "thread 0 of block 0 writes `total[0]` on line 9, while thread 0 of block 1 may still read it"),
        ("out-of-bounds", "thread 224 of block 0 reads `taps[15]`, and `taps` has 15 elements"),
        ("uninitialized-shared", "thread 127 of block 0 reads `partial[255]`"),
    ],
)
def test_the_witness_names_threads_and_elements(rule, witness):
    assert finding(rule).evidence[0].text.startswith(witness)


def test_an_invented_size_is_named():
    assert "`n` is 128" in finding("uninitialized-shared").assumes


def test_the_lines_of_a_race_move_with_its_places():
    moved = finding("shared-race").with_frames(lambda frame: Frame("k.ipynb", frame.line - 10, cell=frame.line % 3))
    assert "on line 1 of cell 2 in" in moved.evidence[0].text
    assert moved.evidence[0].text.endswith("on line 3 of cell 1")


@pytest.mark.parametrize(("read", "causes"), [("t + 1", 1), ("t + 2", 2)])
def test_storing_and_loading_one_stray_element_is_one_cause(tmp_path, read, causes):
    lines = ["__global__ void k(int* a) {", "__shared__ int s[128];", "int t = threadIdx.x;", "s[t + 1] = a[t];"]
    lines += ["__syncthreads();", f"if (t == 127) a[t] = s[{read}];", "}"]
    (tmp_path / "k.cu").write_text("\n".join(lines))
    report = ptxlint.check(tmp_path / "k.cu", select=["out-of-bounds"], block=128, ptxas="off")
    assert (len(report.findings), len(report.causes)) == (2, causes)
