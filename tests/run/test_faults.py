"""The findings that an executed launch's faults become. `faulty_kernels/kernel.h` says how each kernel is launched."""

import re
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from ptxlint.core.finding import Severity
from ptxlint.core.launch import Launch
from ptxlint.core.remedy import AddBarrier
from ptxlint.core.settings import Settings
from ptxlint.engine.pipeline import check_loaded
from ptxlint.execute.binding import Device
from ptxlint.inputs.load import load
from ptxlint.inputs.observed import Observed, Pointer
from ptxlint.inputs.unit import KernelHints, Unit
from ptxlint.rules.registry import all_rules
from samples.regenerate import SAMPLES, nvcc_flags
from tests.execute.support import linked

N, GRID, BLOCK, SHARED_BYTES = 128, (2, 1, 1), (64, 1, 1), 256
NAMES = ("in", "out", "index", "fresh", "freed", "null", "host", "n", "x")
HOST_ADDRESS = 0x7FFC_1234_5000
BUG_RULES = tuple(name for name, rule in all_rules().items() if rule.finds_wrong_results)


def kernels_in(path):
    """For each kernel, the lines, rules and severities that it expects."""
    kernels = {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if start := re.match(r"KERNEL\((\w+)\)", line):
            expected = kernels[start[1]] = set()
        if mark := re.search(r"// expect: (\S+) (\w+)", line):
            expected.add((number, *mark.groups()))
    return kernels


SOURCES = sorted(Path(__file__).with_name("faulty_kernels").glob("*.cu"))
KERNELS = {name: (path, expected) for path in SOURCES for name, expected in kernels_in(path).items()}


@cache
def compiled(path):
    settings = Settings(arch="sm_90", nvcc_flags=tuple(nvcc_flags(path)))
    return next(item for item in load(str(path), settings) if isinstance(item, Unit))


def entry_of(unit, kernel):
    return re.search(rf"\.entry (_Z\d+{kernel}P\w+)", unit.text)[1]


def execute(unit, kernel):
    device, counting = Device(), np.arange(N, dtype=np.int32)
    arrays = (counting.astype(np.float32) + 1, np.zeros(N, np.float32), counting // 2)
    addresses = [*(device.upload(array.tobytes()) for array in arrays), device.allocate(4 * N), device.allocate(4 * N)]
    module = device.load(linked(unit.text))
    device.free(addresses[-1])
    parameters = [struct.pack("<Q", address) for address in (*addresses, 0, HOST_ADDRESS)]
    parameters += [struct.pack("<i", N), struct.pack("<f", 1)]
    pointers = tuple(Pointer(position, 0, address, 0, 4 * N) for position, address in enumerate(addresses))
    execution = module.launch(entry_of(unit, kernel), GRID, BLOCK, parameters, SHARED_BYTES)
    assert execution.ending in ("finished", "deadlocked"), execution.reason
    return Observed(Launch(BLOCK, GRID, SHARED_BYTES), tuple(parameters), pointers, 1, execution=execution)


def all_findings(unit, kernel, observed):
    return check_observed(unit, entry_of(unit, kernel), KernelHints(parameter_names=NAMES, observed=(observed,)))


def check_observed(unit, entry, hints):
    settings = Settings(min_severity=Severity.NOTE, select=BUG_RULES, ptxas="off", kernel=f"^{entry}$")
    report = check_loaded({unit.input: [unit._replace(hints={entry: hints})]}, settings)
    assert not report.errors
    return report.findings


@cache
def findings_of(kernel):
    unit = compiled(KERNELS[kernel][0])
    return [finding for finding in all_findings(unit, kernel, execute(unit, kernel)) if finding.launch]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_has_just_the_findings_that_it_marks(kernel):
    found = {(finding.line, finding.rule, finding.severity.value) for finding in findings_of(kernel)}
    assert found == KERNELS[kernel][1]


@pytest.mark.parametrize(("kernel", "words"), [("recurses", "as far as the run took"), ("might_recurse", "outermost")])
def test_a_call_that_the_run_followed_is_not_said_to_be_unchecked(kernel, words):
    unit = compiled(KERNELS[kernel][0])
    hints = {entry_of(unit, kernel): KernelHints(parameter_names=NAMES, observed=(execute(unit, kernel),))}
    settings = Settings(select=BUG_RULES, ptxas="off", kernel=f"^{entry_of(unit, kernel)}$")
    [skipped] = check_loaded({unit.input: [unit._replace(hints=hints)]}, settings).skipped
    assert words in skipped.reason


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("store_past_the_end", "thread 63 of block 1 writes `out[128]`, and `out` has 128 elements (512 bytes)"),
        ("load_before_the_start", "thread 0 of block 0 reads `in[-1]`"),
        ("device_variable", "`table[100]`, and `table` has 100 elements; it happens 28 times"),
        ("shared_tile", "`tile[8][0]`, and `tile` has 8 x 8 elements"),
        ("dynamic_shared", "the launch gives 256 bytes"),
        ("after_free", "through `freed`, which has been freed"),
        ("null_pointer", "through `null`, which is null"),
        ("host_pointer", "through `host`, which does not point to device memory"),
        ("misaligned_vector", "4 bytes past a multiple of 8"),
        ("product_wraps_before_division", "= 2,150,400,000, which becomes -2,144,567,296"),
        ("through_a_shuffle", "thread 31 of block 0 reads `fresh[31]`"),
        ("tail_of_a_reduction", "of block 1 reads `partial["),
        ("read_too_early", "`tile` is read before another thread is known to have written it"),
        ("next_iteration_overwrites", "in the loop's next iteration"),
        ("lanes_without_warp_sync", "add `__syncwarp()` before this statement"),
        ("reduction_without_barrier", "between the loop's iterations"),
        ("last_block_without_a_fence", "`__threadfence()`"),
        ("update_lost_between_blocks", "several blocks update one element of `out`"),
        ("barrier_is_not_for_blocks", "in a later launch"),
        ("flag_never_set", "waits for a change of `index`"),
        ("negative_base", "raises -2 to the power 3 and gets NaN, where -8 is right"),
        ("logistic", "takes the exponential of 89"),
    ],
)
def test_a_finding_speaks_in_the_users_own_terms(kernel, words):
    (finding,) = findings_of(kernel)
    assert words in " ".join([finding.message, finding.help, *(evidence.text for evidence in finding.evidence)])


def test_an_observed_race_has_the_remedy_of_a_predicted_one():
    (finding,) = findings_of("read_too_early")
    assert finding.origin.remedy == AddBarrier("block", all_arrive=True)


def test_one_barrier_is_the_cause_of_all_the_races_that_it_ends():
    assert len({finding.cause for finding in findings_of("two_tiles")}) == 1


def test_a_race_that_needs_a_second_tile_outlasts_a_run_with_one():
    unit = compiled(KERNELS["only_one_tile"][0])
    observed = execute(unit, "only_one_tile")
    observed = observed._replace(launch=observed.launch._replace(arguments=(*[None] * 7, N, 1.0)))
    (finding,) = all_findings(unit, "only_one_tile", observed)
    assert (finding.rule, finding.severity, finding.launch) == ("shared-race", Severity.WARNING, None)


def test_a_numba_array_is_named_with_its_subscripts():
    path = SAMPLES / "uninitialized-global" / "bad.py.ptx"
    unit, device = Unit(str(path), path.read_text(), str(path), folder=str(path.parent)), Device()
    values, counts = device.upload(np.array([3, 9], np.int32).tobytes()), device.allocate(4 * 8)
    arrays = ((0, 0, size, 4, address, size, 4) for address, size in ((values, 2), (counts, 8)))
    parameters = tuple(struct.pack("<Q", part) for array in arrays for part in array)
    entry = re.search(r"\.entry (\w+)", unit.text)[1]
    execution = device.load(linked(unit.text)).launch(entry, (1, 1, 1), BLOCK, parameters)
    observed = Observed(Launch(BLOCK, (1, 1, 1), 0), parameters, (), 1, execution=execution)
    found = check_observed(unit, entry, KernelHints(observed=(observed,)))
    assert {finding.rule: finding.evidence[0].text for finding in found if finding.launch} == {
        "out-of-bounds": "thread 1 updates `counts[9]`, and `counts` has 8 elements",
        "uninitialized-global": "thread 0 updates `counts[3]`, and the result depends on it",
    }


def test_a_librarys_kernel_shows_only_that_it_was_given_a_short_array():
    unit = compiled(KERNELS["guarded"][0])
    unit = unit._replace(input="main.cu", library_folders=(str(SOURCES[0].parent),))
    (finding,) = all_findings(unit, "store_past_the_end", execute(unit, "store_past_the_end"))
    assert finding.rule == "out-of-bounds" and "a library's" in finding.help
    assert all_findings(unit, "discarded_overrun", execute(unit, "discarded_overrun")) == []


@pytest.mark.parametrize(
    ("block", "message"),
    [((64, 64, 1), "a block has 4,096 threads"), (BLOCK, "a GPU refuses this launch: its own reason")],
)
def test_a_refused_launch_is_an_error(block, message):
    refused = Observed(Launch(block, GRID, 0), (), (), 1, refusal="its own reason")
    (finding,) = all_findings(compiled(KERNELS["guarded"][0]), "guarded", refused)
    assert (finding.rule, finding.severity, finding.assumes) == ("launch-limit", Severity.ERROR, ())
    assert message in finding.message
