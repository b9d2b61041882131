"""What a launch measures of branches and accesses, and how that meets what the code alone shows."""

import json
import struct
from typing import NamedTuple

import numpy as np
import pytest

from ptxlint.core.finding import Frame, Severity
from ptxlint.core.launch import Launch
from ptxlint.core.settings import Settings
from ptxlint.engine.pipeline import check_loaded
from ptxlint.execute.binding import Device
from ptxlint.execute.translate import Linked
from ptxlint.inputs.load import load
from ptxlint.inputs.observed import Observed
from ptxlint.inputs.unit import KernelHints, Unit
from ptxlint.ptx.reader import read_module
from ptxlint.report.render import render

SOURCE = """#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define WORK(x, k) _Pragma("unroll") for (int n = 0; n < 120; n++) x = x * x + k
__device__ __noinline__ float column(const float* a, int stride) { return a[I * stride]; }
extern "C" {
__global__ void two_arms(float* a, const int* kind) {
    float x = a[I];
    if (kind[I]) {  // two arms
        WORK(x, 1.f);
    } else {
        WORK(x, x);
    }
    a[I] = x;
}
__global__ void rejection(float* a, const unsigned* seeds) {
    unsigned state = seeds[I], draw;
    float sum = 0;
    #pragma unroll 1
    for (int n = 0; n < 64; n++) {
        do state = state * 1664525u + 1013904223u, draw = state >> 24;
        while (draw >= 64);
        sum += draw;
    }
    a[I] = sum;
}
__global__ void small_if(float* a, const int* kind) {
    float* own = a + I;
    if (kind[I]) *own = 1;
    own[64] = 2;
}
__global__ void leader(float* a) {
    float x = a[I];
    WORK(x, 2.f);
    a[I] = x;
    if (threadIdx.x == 0) {
        WORK(x, 1.f);
        a[0] = x;
    }
}
__global__ void ratio(float* a, const float* b) {
    float own = a[I], sum = 0;
    #pragma unroll 1
    for (int k = 0; k < 16; k++) {
        float other = b[k];
        if (own < other) sum += own / other;
        else sum += other / own;
    }
    a[I] = sum;
}
__global__ void counted(float* a, const int* count) {
    float x = a[I];
    #pragma unroll 1
    for (int k = count[I]; k > 0; k--) x = x * x + 1;
    a[I] = x;
}
__global__ void unrolled(float* out, const float* a, const int* index, int n) {
    float x = 0;
    #pragma unroll 4
    for (int k = 0; k < n; k++) x += a[index[k * 64 + I]];
    out[I] = x;
}
__global__ void either_space(float* a, int is_shared) {
    __shared__ float tile[1024];
    float* volatile to = is_shared ? tile : a;
    to[threadIdx.x * 32] = 1;
}
__global__ void grid_stride(float* a, int n) {
    #pragma unroll 1
    for (int i = threadIdx.x; i < n; i += blockDim.x) a[i] += 1;
}
__global__ void gather(float* out, const float* a, const int* index) { out[I] = a[index[I]]; }
__global__ void two_gathers(float* out, const float* a, const int* left, const int* right) {
    int one = left[I];
    int other = right[I];
    out[I] = a[one] * a[other];
}
__global__ void increment(float* a, int step) { a[I * step] += 1; }
__global__ void idle_lanes(double2* a) { if (threadIdx.x % 4 == 0) a[I] = {1, 2}; }
__global__ void called(float* out, const float* a, int stride) { out[I] = column(a, stride) + column(a + 1, stride); }
__global__ void columns(float* a, int rows, int length) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < length) a[row * length + column] *= 2;
}
__global__ void optional(float* a, const int* index, int is_wanted) {
    a[I] = 0;
    if (is_wanted)
        a[index[I]] = 1;  // optional
}
__global__ void transposed(float* a) {
    __shared__ float tile[32][32];
    tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * 32 + threadIdx.x];
    __syncthreads();
    a[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
__global__ void pitched(float* a, int pitch) {
    __shared__ float tile[32 * 33];
    tile[threadIdx.x * pitch] = a[I];
    __syncthreads();
    a[I] = tile[threadIdx.x / 32];
}
__global__ void merged(float* a) {
    __shared__ __align__(16) float tile[4 * 64];
    for (int k = 0; k < 4; k++) tile[k * 64 + threadIdx.x] = a[k * 64 + threadIdx.x];
    __syncthreads();
    float* own = tile + 4 * threadIdx.x;
    a[I] = own[0] * own[1] + own[2] * own[3];
}
__global__ void nearest_in_tiles(float* a, int n) {
    __shared__ float tile[64];
    float least = 1e20f;
#pragma unroll 1
    for (int start = 0; start < n; start += 64) {
        tile[threadIdx.x] = a[start + threadIdx.x];
        __syncthreads();
        float other = tile[63 - threadIdx.x];
        if (other * other < 0.5f && other < least) least = other;
    }
    a[4096 + threadIdx.x] = least > 100 ? 0 : least;
}
__global__ void tiles_of_a_warp(float* a, int n) {
    __shared__ float tile[32];
#pragma unroll 1
    for (int start = 0; start < n; start += 32) {
        tile[threadIdx.x] = a[start + threadIdx.x];
        __syncwarp();
        a[start + threadIdx.x] = tile[31 - threadIdx.x];
    }
}
__global__ void guarded_barrier(float* a, int n) {
    __shared__ float tile[64];
    if (I < n) {
        tile[threadIdx.x] = a[I];
        __syncthreads();
    }
    a[I] = tile[63 - threadIdx.x];
    __syncthreads();
}
}
"""
THREADS = 64
LANES = np.arange(THREADS, dtype=np.int32)
SCATTERED = np.random.default_rng(0).permutation(4096).astype(np.int32)[:THREADS]
FLOATS = np.ones(8192, np.float32)


class Call(NamedTuple):
    arguments: tuple
    block: tuple = (THREADS, 1, 1)
    grid: tuple = (1, 1, 1)
    is_executed: bool = True


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Executes one kernel's launches, and gives the report."""
    path = tmp_path_factory.mktemp("costs") / "costs.cu"
    path.write_text(SOURCE)
    settings = Settings(min_severity=Severity.NOTE, arch="sm_90")
    unit = next(item for item in load(str(path), settings) if isinstance(item, Unit))
    device = Device()
    module = device.load(Linked([read_module(unit.text, unit.name)]))

    def observe(kernel, call, number):
        scalars = tuple(each if isinstance(each, int) else None for each in call.arguments)
        parameters = [
            struct.pack("<i", each) if isinstance(each, int) else struct.pack("<Q", device.upload(each.tobytes()))
            for each in call.arguments
        ]
        launch = Launch(call.block, call.grid, 0, arguments=scalars, frame=Frame(str(path), 1))
        execution = module.launch(kernel, grid=call.grid, block=call.block, parameters=parameters)
        return Observed(launch, tuple(parameters), (), number, "test_it", execution if call.is_executed else None)

    def run(kernel, *calls):
        observed = tuple(observe(kernel, call, number) for number, call in enumerate(calls, 1))
        report = check_loaded({unit.input: [unit._replace(hints={kernel: KernelHints(observed=observed)})]}, settings)
        assert not report.errors
        return report

    return run


def only(report, rule):
    (finding,) = (finding for finding in report.findings if finding.rule == rule)
    return finding


def rules(report):
    return {finding.rule for finding in report.findings}


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.splitlines(), 1) if text in line)


def test_a_branch_by_data_is_drawn_with_the_lanes_that_took_it(run):
    finding = only(run("two_arms", Call((FLOATS, (LANES % 3 == 0).astype(np.int32)))), "divergent-branch")
    assert (finding.severity, finding.line) == (Severity.WARNING, line_of("// two arms"))
    assert finding.evidence[0].lanes == (1, 0, 0) * 10 + (1, 0)
    assert finding.evidence[0].text == "every warp splits"


def test_lanes_wait_for_each_other_after_each_rejection_loop(run):
    finding = only(run("rejection", Call((FLOATS, SCATTERED))), "divergent-loop")
    assert (finding.severity, finding.confidence) == (Severity.WARNING, "observed")
    assert "a random number ends this loop" in finding.message


def test_one_lane_of_each_warp_is_enough_to_split_it(run):
    finding = only(run("two_arms", Call((FLOATS, (LANES % 32 == 5).astype(np.int32)))), "divergent-branch")
    assert finding.evidence[0].lanes == (0,) * 5 + (1,) + (0,) * 26


def test_a_branch_that_the_data_does_not_split_goes(run):
    assert "divergent-branch" in rules(run("two_arms", Call((FLOATS, LANES // 32), is_executed=False)))
    assert not run("two_arms", Call((FLOATS, LANES // 32))).findings


def test_what_ptxas_predicates_is_not_reported(run):
    assert not run("small_if", Call((FLOATS, LANES % 2))).findings


def test_the_leader_of_a_block_is_not_reported(run):
    assert "divergent-branch" not in rules(run("leader", Call((FLOATS,), block=(256, 1, 1))))


def test_a_leader_that_holds_up_every_warp_is_a_note(run):
    assert only(run("leader", Call((FLOATS,), block=(32, 1, 1))), "divergent-branch").severity is Severity.NOTE


def test_a_short_choice_that_splits_is_a_missed_predication(run):
    own = (LANES % 2).astype(np.float32) + 0.5
    assert only(run("ratio", Call((own, FLOATS))), "missed-predication").severity is Severity.WARNING
    assert "missed-predication" not in rules(run("ratio", Call((own + 2, FLOATS))))


@pytest.mark.parametrize(("longest", "severity"), [(100, Severity.WARNING), (8, Severity.NOTE)])
def test_an_uneven_loop_is_a_warning_if_it_is_long(run, longest, severity):
    counts = np.where(LANES % 32 == 0, longest, 1).astype(np.int32)
    finding = only(run("counted", Call((FLOATS, counts))), "divergent-loop")
    assert finding.severity is severity
    assert f"a lane makes {(longest + 31) / 32:.1f} trips and its warp {longest}" in finding.evidence[0].text


def test_lanes_that_make_no_trip_count_as_idle(run):
    counts = np.where(LANES % 16 == 0, 100, 0).astype(np.int32)
    assert "idle for 94% of the loop" in only(run("counted", Call((FLOATS, counts))), "divergent-loop").evidence[0].text


def test_a_doubt_goes_from_the_unrolled_copies_that_did_not_run(run):
    assert "uncoalesced-access" not in rules(run("unrolled", Call((FLOATS, FLOATS, np.tile(LANES, 4), 4))))


def test_a_generic_pointer_into_shared_memory_conflicts(run):
    finding = only(run("either_space", Call((FLOATS, 1), block=(32, 1, 1))), "bank-conflict")
    assert (finding.label, finding.launch.number) == ("32-way bank conflict", 1)


def test_even_loops_are_not_reported(run):
    assert not run("counted", Call((FLOATS, LANES // 32 * 50 + 9))).findings
    assert not run("grid_stride", Call((FLOATS, 33), block=(32, 1, 1))).findings


def test_a_gather_is_reported_only_where_the_indices_scatter(run):
    finding = only(run("gather", Call((FLOATS, FLOATS, SCATTERED))), "uncoalesced-access")
    sectors = np.mean([len(set(warp // 8)) for warp in SCATTERED.reshape(-1, 32)])
    assert (finding.severity, finding.label) == (Severity.WARNING, f"{sectors:.3g} sectors a warp, where 4 would do")
    assert not run("gather", Call((FLOATS, FLOATS, LANES))).findings


def test_the_gathers_of_a_line_are_weighed_together(run):
    finding = only(run("two_gathers", Call((FLOATS, FLOATS, SCATTERED, SCATTERED))), "uncoalesced-access")
    assert finding.severity is Severity.WARNING
    assert finding.cost / 2 < 0.4


def test_launches_are_judged_one_by_one(run):
    adjacent = Call((FLOATS, 1), grid=(16, 1, 1))
    assert not run("increment", adjacent).findings
    finding = only(run("increment", adjacent, Call((FLOATS, 8)), adjacent), "uncoalesced-access")
    assert (finding.severity, finding.launch.number) == (Severity.WARNING, 2)
    assert finding.message.endswith("are 32 bytes apart")
    assert finding.evidence[0].lanes == tuple(range(32))


def test_lanes_that_sit_out_of_a_contiguous_access_waste_nothing(run):
    assert "uncoalesced-access" not in rules(run("idle_lanes", Call((FLOATS,))))


def test_a_function_that_is_not_inlined_is_measured_at_its_own_line(run):
    findings = run("called", Call((FLOATS, FLOATS, 16))).findings
    assert {(each.rule, each.line, each.launch.number) for each in findings} == {("uncoalesced-access", 3, 1)}


def test_a_measured_access_has_the_cause_that_check_gives(run):
    (cause,) = run("columns", Call((FLOATS, 32, 64), block=(32, 8, 1), grid=(1, 8, 1))).causes
    assert cause.message.startswith("`row` takes the x thread index")
    assert cause.sites[0].launch is not None


def test_toy_sizes_erase_nothing(run):
    finding = only(run("columns", Call((FLOATS, 2, 8), block=(32, 8, 1))), "uncoalesced-access")
    assert (finding.severity, finding.launch) == (Severity.WARNING, None)


def test_toy_sizes_leave_a_note_if_the_launch_was_not_executed(run):
    report = run("columns", Call((FLOATS, 2, 8), block=(32, 8, 1), is_executed=False))
    assert only(report, "uncoalesced-access").severity is Severity.NOTE
    assert report.kernels[0].reached is None


def test_a_barrier_that_other_sizes_would_split_stays_a_warning(run):
    finding = only(run("guarded_barrier", Call((FLOATS, THREADS))), "divergent-barrier")
    assert (finding.severity, finding.launch) == (Severity.WARNING, None)
    assert "other sizes" in finding.evidence[-1].text


def test_a_race_between_warps_that_needs_other_sizes_stays_a_warning(run):
    finding = only(run("nearest_in_tiles", Call((FLOATS, 64))), "shared-race")
    assert (finding.severity, finding.launch) == (Severity.WARNING, None)


def test_a_race_between_lanes_that_needs_other_sizes_is_a_note(run):
    report = run("tiles_of_a_warp", Call((FLOATS, 32), block=(32, 1, 1), grid=(1, 1, 1)))
    assert {finding.severity for finding in report.findings if finding.rule == "shared-race"} == {Severity.NOTE}


def test_a_doubt_stays_in_code_that_was_not_reached(run):
    report = run("optional", Call((FLOATS, LANES, 0)))
    finding = only(report, "uncoalesced-access")
    assert (finding.line, finding.launch) == (line_of("// optional"), None)
    assert 0.5 < report.kernels[0].reached < 1
    both = run("optional", Call((FLOATS, LANES, 0)), Call((FLOATS, LANES, 1)))
    assert "uncoalesced-access" not in rules(both)
    assert both.kernels[0].reached == 1


def test_a_measured_conflict_has_the_padding_that_check_gives(run):
    finding = only(run("transposed", Call((FLOATS,), block=(32, 32, 1))), "bank-conflict")
    assert (finding.label, finding.launch.number) == ("32-way bank conflict", 1)
    assert "from 32 to 33 elements" in finding.help


def test_a_run_time_pitch_is_measured(run):
    finding = only(run("pitched", Call((FLOATS, 32), block=(32, 1, 1))), "bank-conflict")
    assert (finding.severity, finding.label) == (Severity.WARNING, "32-way bank conflict")
    assert "odd number" in finding.help
    assert "bank-conflict" not in rules(run("pitched", Call((FLOATS, 33), block=(32, 1, 1))))


def test_shared_loads_that_ptxas_merges_do_not_conflict(run):
    assert "bank-conflict" not in rules(run("merged", Call((FLOATS,))))


@pytest.mark.parametrize("name", ["text", "concise", "html", "github", "sarif", "gitlab"])
def test_every_format_names_the_launch_and_the_test(run, name):
    report = run("increment", Call((FLOATS, 8)))
    assert "launch 1 (grid 1x1x1, block 64x1x1), from test_it" in render(report, name)
    assert {finding.confidence for finding in report.findings if finding.launch} == {"observed"}


def test_json_has_the_launch_and_the_share_that_was_reached(run):
    document = json.loads(render(run("increment", Call((FLOATS, 8))), "json"))
    (finding,) = document["findings"]
    assert finding["launch"] == {"number": 1, "grid": [1, 1, 1], "block": [64, 1, 1], "test": "test_it"}
    assert finding["related"][-1]["message"] == "launched here"
    assert [(kernel["name"], kernel["reached"]) for kernel in document["kernels"]] == [("increment", 1)]


def test_the_summary_says_what_was_reached_and_what_was_measured(run):
    partly = render(run("optional", Call((FLOATS, LANES, 0))), "text")
    assert "% of `optional`.\nThe findings follow from the code alone." in partly
    whole = render(run("increment", Call((FLOATS, 8))), "text")
    assert "the run reached all of 1 kernel.\n1 finding was measured in it." in whole
