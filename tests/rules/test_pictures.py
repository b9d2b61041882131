"""Pictures against lanes that plain Python works out, in the JSON and the text. `test_html.py` has the page's."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest

import ptxlint
from ptxlint.report.render import render
from tests.rules import pictured
from tests.rules.snippets import address
from tests.support import findings, module


@pytest.fixture(scope="module", params=[".cu", ".py"])
def shown(request, tmp_path_factory):
    """Gives the worst finding on a kernel's marked line as JSON, and the text report of that finding alone."""
    report, lines = pictured.checked(tmp_path_factory.mktemp("pictured"), request.param)

    def formats(name):
        worst = max((each for each in report.findings if each.line == lines[name]), key=lambda each: each.cost)
        alone = replace(report, findings=[worst])
        return json.loads(render(alone, "json"))["findings"][0], render(alone, "text")

    return formats


@pytest.mark.parametrize("name", pictured.BRANCHES)
def test_a_branch_marks_the_lanes_of_its_first_arm_and_counts_that_arm_first(shown, name):
    finding, text = shown(name)
    (picture,) = finding["evidence"]
    assert picture["lanes"] in pictured.marked_lanes(name)
    drawn = re.search(r"lanes: (\S{32})", text)[1]
    assert [{"█": 1, "#": 1, "_": None}.get(cell, 0) for cell in drawn] == picture["lanes"]

    counts = [int(count) for count in re.findall(r"\d+", finding["label"])]
    if longer := pictured.BRANCHES[name][0].longer:
        assert picture["sides"] == ["run the first arm", "run the second"]
        assert ("first" if counts[0] > counts[1] else "second") == longer
    else:
        assert picture["sides"] == [f"run the {counts[0]} instructions", "wait"]
    assert max(counts) >= pictured.LONG_STEPS


@pytest.mark.parametrize("name", pictured.ACCESSES)
def test_the_worst_access_of_a_line_is_drawn(shown, name):
    finding, text = shown(name)
    picture = finding["evidence"][0]
    lanes = picture["lanes"]
    assert picture["kind"] == pictured.ACCESSES[name].kind
    assert lanes in pictured.touched(name)
    if picture["kind"] == "sectors":
        assert picture["text"] == f"{len(set(lanes))} sectors against 4"
    else:
        assert picture["text"] == f"{max(Counter(word % 32 for word in set(lanes)).values())} wavefronts against 1"
        lanes = [word % 32 for word in lanes]
    numbers, targets = (
        re.findall(r"\d+", row) for row in re.search(r"lane (.*)\n +(?:sector|bank) (.*)", text).groups()
    )
    assert [lanes[int(number)] for number in numbers] == list(map(int, targets))


def test_the_milder_access_is_named(shown):
    assert "8 bytes apart (8 sectors a warp" in shown("store_beside_load")[0]["evidence"][1]["text"]


@pytest.mark.parametrize("name", pictured.TRIPS)
def test_a_loop_gives_the_trips_of_a_lane_and_of_its_warp(shown, name):
    finding, text = shown(name)
    trips = pictured.warps(pictured.TRIPS[name])[0]
    idle = 1 - sum(trips) / (32 * max(trips))
    expected = f"makes {sum(trips) / 32:.0f} trips and its warp {max(trips)}, and lanes are idle for {idle:.0%}"
    assert expected in finding["evidence"][0]["text"]
    assert expected in text


ODD_CUDA = (
    pictured.CUDA_HEAD
    + """\
template <int STEP> __global__ void instance(const float* in, float* out) {
    out[threadIdx.x] = in[STEP * threadIdx.x];
}
template __global__ void instance<2>(const float*, float*);
template __global__ void instance<8>(const float*, float*);
template __global__ void instance<4>(const float*, float*);
__global__ void flag(float* a) {
    bool is_rare = threadIdx.x % 4 == 0;
    a[threadIdx.x] = !is_rare ? lengthy(a[threadIdx.x]) : brief(a[threadIdx.x]);
}
__global__ void unrolled(float* a) {
    float v = a[threadIdx.x];
    for (int r = 0; r < threadIdx.x % 32 + 1; ++r) v = v * v + 1;
    a[threadIdx.x] = v;
}
__global__ void two_arrays(float* out) {
    __shared__ float a[128], b[64];
    a[threadIdx.x] = 1; b[threadIdx.x] = 2;
    __syncthreads();
    out[threadIdx.x] = a[out[0] > 0] + b[out[1] > 0];
}
"""
)


@pytest.fixture(scope="module")
def odd_findings(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "odd.cu"
    path.write_text(ODD_CUDA)
    return {finding.rule: finding for finding in ptxlint.check([path], block=256).findings}


def test_the_worst_instance_is_drawn_and_named_first(odd_findings):
    finding = odd_findings["uncoalesced-access"]
    assert finding.evidence[0].lanes == tuple(range(32))
    assert ("ILi8E" in finding.kernels[0], len(finding.kernels)) == (True, 3)


def test_arms_whose_order_does_not_show_go_by_their_lengths(odd_findings):
    (picture,) = odd_findings["divergent-branch"].evidence
    marked, other = (int(re.fullmatch(r"run the (\d+) instructions", side)[1]) for side in picture.sides)
    assert picture.lanes == tuple(int((lane % 4 != 0) == (marked > other)) for lane in range(32))


def test_an_unrolled_loop_says_how_many_iterations_make_a_trip(odd_findings):
    trips = re.search(
        r"trips of (\d+) unrolled iterations each and its warp (\d+)", odd_findings["divergent-loop"].evidence[0].text
    )
    assert int(trips[1]) * int(trips[2]) == 32


def test_where_data_decides_the_rest_of_a_condition_the_first_operand_is_drawn(tmp_path):
    kernel = """__global__ void {}(float* a) {{
        float v = a[threadIdx.x];
        if (threadIdx.x % 4 == 0 {} a[threadIdx.x + 256] > 0) {{
            v = lengthy(v);
        }} {}
        a[threadIdx.x] = v;
    }}\n"""
    shapes = [(operator, rest) for operator in ("&&", "||") for rest in ("", "else v = brief(v);")]
    kernels = [kernel.format(f"k{number}", *shape) for number, shape in enumerate(shapes)]
    (tmp_path / "k.cu").write_text(pictured.CUDA_HEAD + "".join(kernels))
    found = ptxlint.check([tmp_path / "k.cu"], block=256, select=["branch"], min_severity="note").findings
    pictures = [evidence for finding in found for evidence in finding.evidence if evidence.lanes]
    assert [picture.lanes for picture in pictures] == [(1, 0, 0, 0) * 8] * 4
    assert [picture.sides.index("go on to the next test") for picture in pictures] == [0, 0, 1, 1]


def test_a_second_fault_on_a_line_is_named(odd_findings):
    finding = odd_findings["out-of-bounds"]
    assert "`a`" in finding.message
    assert "also on this line: this store is past the end of `b`" in finding.evidence[-1].text


def test_without_its_source_a_line_keeps_the_opcode_that_baselines_know():
    body = f".loc 1 5 1\n{address(1, scale=8)}ld.global.f32 %f1, [%rd1];\n{address(2, '%b', scale=32)}"
    ptx = module(body + "st.global.f32 [%rd2], %f1;", before='.file 1 "absent.cu"')
    (finding,) = ptxlint.check_ptx(ptx, select=["uncoalesced-access"], ptxas="off").findings
    assert finding.opcode.startswith("ld.")
    assert "32 sectors a warp" in finding.evidence[-1].text


def test_a_branch_that_splits_in_every_other_iteration_of_many_is_found():
    """A sample of every second execution would miss it."""
    body = f"""
        .shared .align 4 .b8 tile[400];
        {address(1)} ld.global.f32 %f1, [%rd1]; mov.u32 %r9, 0;
        LOOP: mov.u32 %r3, tile; mad.lo.s32 %r3, %r9, 4, %r3; st.shared.f32 [%r3], %f1;
        and.b32 %r1, %t, %r9; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra SKIP;
        {"fma.rn.f32 %f1, %f1, %x, %x;" * 12}
        SKIP: add.s32 %r9, %r9, 1; setp.lt.s32 %p9, %r9, 70; @%p9 bra LOOP;
        st.global.f32 [%rd1], %f1;"""
    (finding,) = findings(body, "divergent-branch")
    assert finding.evidence[0].lanes == (0, 1) * 16
