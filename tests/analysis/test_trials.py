"""Cases finish in few steps, say what they left out, and are led to the code that chance does not reach."""

import pytest

from ptxlint.analysis.cases.case import Case, Sizing
from ptxlint.analysis.cases.loops import Purpose
from ptxlint.analysis.guesses import Guesses
from ptxlint.analysis.leads import Cause, find_leads, unreached_cooperation
from ptxlint.analysis.searches.variables import overruns_of_variables
from ptxlint.analysis.trials import Trials
from ptxlint.core.launch import Launch
from tests.support import kernel, launched

SHARED = ".shared .b32 s[1024];"
LOAD = "mad.wide.u32 %rd1, %t, 4, %a; ld.global.u32 %r1, [%rd1]; ld.global.f32 %f1, [%rd1+65536];"
STORE = "mov.u32 %r9, s; mad.lo.s32 %r8, %t, 4, %r9; st.shared.u32 [%r8], %t;"


def loop(bound, body="", name="L", counter="%r20"):
    return f"""mov.u32 {counter}, 0;
        {name}: {body} add.s32 {counter}, {counter}, 1;
        setp.lt.s32 %p9, {counter}, {bound};
        @%p9 bra {name};
    """


def trials_of(body, **options):
    return launched(body, before=SHARED, **options).once(Trials)


def behind(test):
    """The store runs where `test` leaves `%p1` true."""
    return f"{test}\n@!%p1 bra END;\n{STORE}\nEND:"


def test_a_long_loop_is_cut_and_stands_for_more():
    trial = trials_of(loop("%n") + STORE).typical
    ((bounded, most),) = trial.cut_loops.items()
    assert (trial.execution.ending, trial.has_cut_a_fixed_loop) == ("finished", False)
    assert most * trial.repeats(bounded.loop.header) == 30


def test_a_cut_does_not_take_an_exit_whose_test_never_changes():
    check = "mov.u32 %r1, %ntid.y; setp.eq.s32 %p1, %r1, 0; @%p1 bra END;"
    trial = trials_of(f"{loop('%n', check)} {STORE} END:").typical
    (store,) = trial.kernel.values_of("st")
    assert trial.has_reached(store.instruction)
    assert [bounded.is_fixed for bounded in trial.cut_loops] == [False]


def test_a_cut_loop_of_a_fixed_count_stands_for_that_count():
    trial = trials_of(loop(5000)).typical
    ((bounded, most),) = trial.cut_loops.items()
    assert most * trial.repeats(bounded.loop.header) == 5000


def test_a_cut_through_barriers_is_known_and_a_small_case_has_none():
    trials = trials_of(loop("%n", "bar.sync 0;"))
    assert trials.typical.cut_loops
    assert not trials.of(Case(Sizing.SMALL)).cut_loops


def test_a_fixed_loop_over_a_declared_array_runs_to_its_end():
    body = loop(1001, "mov.u32 %r9, s; mad.lo.s32 %r8, %r20, 4, %r9; ld.shared.u32 %r7, [%r8+96];")
    faults = trials_of(body, block=(32, 1, 1)).typical.execution.faults
    assert [fault.region.offset for fault in faults if getattr(fault, "kind", "") == "overrun"] == [4096]


def test_an_array_is_still_filled_where_the_other_loops_must_be_shortened():
    fill = loop(100, "mov.u32 %r9, s; mad.lo.s32 %r8, %r20, 4, %r9; st.shared.u32 [%r8], 0;", "FILL")
    heavy = loop(900, loop(900, "ld.shared.u32 %r7, [s];", "INNER", "%r21"), "OUTER")
    trial = trials_of(f"{fill} bar.sync 0; {heavy}").typical
    assert len(trial.cut_loops) == 2
    assert trial.execution.ending == "finished"
    assert all(bounded.purpose is not Purpose.FILLS for bounded in trial.cut_loops)


def test_a_wait_for_another_warp_is_not_cut():
    body = """setp.ne.u32 %p1, %t, 255; @%p1 bra WAIT; st.volatile.shared.u32 [s], %n;
        WAIT: ld.volatile.shared.u32 %r1, [s]; setp.eq.u32 %p2, %r1, 0;
        @%p2 bra WAIT;"""
    trial = trials_of(body).typical
    assert (trial.execution.ending, trial.cut_loops) == ("finished", {})


@pytest.mark.parametrize(
    "instruction",
    [
        "mbarrier.init.shared.b64 [s], 1;",
        "tex.1d.v4.f32.s32 {%f1, %f2, %f3, %f4}, [%a, {%t}];",
        "call.uni elsewhere, ();",
    ],
)
def test_what_the_executor_cannot_run_is_passed_over(instruction):
    subject = launched(f"{instruction}\n{STORE}", before=f"{SHARED} .extern .func elsewhere();")
    trial = subject.once(Trials).typical
    assert trial.execution.ending == "finished"
    assert [traffic.space for traffic in trial.execution.traffic] == ["shared"]


def test_the_first_block_is_counted_where_a_later_one_has_nothing_to_do():
    body = "setp.ge.s32 %p1, %i, %n;\n@%p1 ret;\n" + f"{STORE}\n" * 12
    trial = trials_of(body, launch=Launch((256, 1, 1), arguments=(None, None, None, 200))).typical
    assert len(trial.execution.traffic) == 12


def test_sizes_that_the_launch_gives_need_one_execution():
    trials = trials_of(STORE, launch=Launch((256, 1, 1), arguments=(None, None, None, 5, 6)))
    assert trials.resized(trials.typical) == [trials.typical]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("setp.eq.s32 %p1, %n, 3;", Cause.ARGUMENTS),
        ("mad.lo.s32 %r2, %n, 4, 1; sub.s32 %r3, 100, %r2; setp.eq.s32 %p1, %r3, 79;", Cause.ARGUMENTS),
        ("and.b32 %r2, %n, 6; setp.ne.s32 %p1, %r2, 0;", Cause.ARGUMENTS),
        ("setp.lt.s32 %p1, %n, 32;", Cause.ARGUMENTS),
        ("setp.eq.s32 %p2, %n, 1; setp.eq.s32 %p3, %m, 2; and.pred %p1, %p2, %p3;", Cause.ARGUMENTS),
        ("setp.eq.s32 %p2, %n, 5; selp.u32 %r2, 1, 0, %p2; setp.ne.s32 %p1, %r2, 0;", Cause.ARGUMENTS),
        (
            "mov.u32 %r2, 0; setp.ne.s32 %p2, %n, 5; @%p2 bra J; setp.gt.s32 %p3, %m, 5; selp.u32 %r2, 1, 0, %p3;"
            "J: setp.ne.s32 %p1, %r2, 0;",
            Cause.ARGUMENTS,
        ),
        ("setp.lt.f32 %p1, %x, 0f00000000;", Cause.ARGUMENTS),
        ("setp.eq.s64 %p1, %rd199, 0;", Cause.ARGUMENTS),
        ("ld.global.u32 %r1, [%a]; setp.eq.s32 %p1, %r1, 7;", Cause.ARGUMENTS),
        (f"{LOAD} setp.eq.s32 %p1, %r1, -1;", Cause.DATA),
        (f"{LOAD} setp.eq.s32 %p1, %r1, %n;", Cause.DATA),
        (f"{LOAD} setp.gt.f32 %p1, %f1, 0f42C80000;", Cause.DATA),
        (f"{LOAD} mul.f32 %f2, %f1, %f1; setp.gt.f32 %p1, %f2, 0f42C80000;", Cause.DATA),
        ("add.s32 %r2, %i, %n; setp.lt.s32 %p1, %r2, 2048;", Cause.ARGUMENTS),
        ("sub.s32 %r2, %n, %i; setp.lt.s32 %p1, %r2, 4;", Cause.EDGE),
        ("add.s32 %r2, %n, -1; setp.eq.s32 %p1, %i, %r2;", Cause.EDGE),
        ("mov.u32 %r2, %nctaid.x; add.s32 %r3, %r2, -1; setp.eq.s32 %p1, %r198, %r3;", Cause.EDGE),
    ],
)
def test_a_comparison_leads_to_the_code_behind_it(test, cause):
    trials = trials_of(behind(test.replace(";", ";\n")))
    assert [lead.cause for lead in trials.typical.launched.once(find_leads)] == [cause]
    assert unreached_cooperation(trials.typical.launched, [trials.typical]) is None


def test_one_lead_starts_from_another():
    trials = trials_of("setp.ne.s32 %p2, %n, 1;\n@%p2 bra END;\n" + behind("setp.eq.s32 %p1, %m, 2;"))
    assert sorted(pin.number for pin in trials.typical.launched.once(find_leads)[-1].trial.case.pins) == [1, 2]


ROW = "div.s32 %r2, %i, %n;\nsetp.ne.s32 %p1, %r2, 0;"
ROW_AND_PLANE = """div.s32 %r2, %i, %n; rem.s32 %r3, %r2, %m; mul.lo.s32 %r4, %n, %m; div.s32 %r5, %i, %r4;
    setp.ge.s32 %p2, %r3, 2;
    setp.ge.s32 %p3, %r5, 2;
    and.pred %p1, %p2, %p3;"""


@pytest.mark.parametrize(
    "test",
    [
        ROW,
        ROW_AND_PLANE,
        "mul.hi.u32 %r2, %i, 274877907; shr.u32 %r3, %r2, 8;\nsetp.ne.s32 %p1, %r3, 0;",
        "mul.wide.u32 %rd1, %i, -776530087; shr.u64 %rd2, %rd1, 45;\nsetp.ne.s64 %p1, %rd2, 0;",
    ],
)
def test_a_far_block_leads_past_the_first_row_of_a_flat_index(test):
    (lead,) = launched(behind(test), before=SHARED).once(find_leads)
    ((block, _, _),) = lead.trial.case.blocks
    assert not lead.trial.case.pins
    assert 6 <= block < lead.trial.launch.grid[0] - 1


@pytest.mark.parametrize(("blocks", "leads"), [(64, 1), (8, 0)])
def test_a_known_grid_does_not_grow_for_a_lead(blocks, leads):
    test = "div.s32 %r2, %i, %n;\nsetp.eq.s32 %p1, %r2, 1;"
    launch = Launch((256, 1, 1), (blocks, 1, 1), arguments=(None, None, None, 4096))
    assert len(launched(behind(test), launch=launch, before=SHARED).once(find_leads)) == leads


def test_no_lead_is_so_far_that_the_index_wraps():
    assert launched(behind("setp.gt.u32 %p1, %i, 2147483647;"), before=SHARED).once(find_leads) == []


def test_a_guessed_block_must_fit_the_shared_memory_that_only_a_far_block_uses():
    assert Guesses(kernel(behind(ROW), before=".shared .b32 s[128];"), Launch()).first.shape == (128, 1, 1)


def test_a_block_that_is_only_tried_names_no_skipped_code():
    subject = kernel(behind("mul.lo.s32 %r2, %n, %n; xor.b32 %r3, %r2, %n;\nsetp.eq.s32 %p1, %r3, 3;"), before=SHARED)
    assert Guesses(subject, Launch()).first.shape == (256, 1, 1)
    assert not subject.left_out


def test_shared_memory_that_no_case_reaches_is_named():
    trials = trials_of(behind("mul.lo.s32 %r2, %n, %n; xor.b32 %r3, %r2, %n;\nsetp.eq.s32 %p1, %r3, 123456788;"))
    assert unreached_cooperation(trials.typical.launched, [trials.typical]).opcode.name == "st"


@pytest.mark.parametrize("test", ["setp.ge.s32 %p1, %t, 512;", "setp.eq.s32 %p1, %n, 3;", "setp.gt.s32 %p1, %r198, 1;"])
def test_code_that_the_launch_rules_out_is_not(test):
    trials = trials_of(behind(test), launch=Launch((256, 1, 1), (2, 1, 1), arguments=(None, None, None, 4)))
    assert unreached_cooperation(trials.typical.launched, [trials.typical]) is None


def test_a_kernel_that_ends_before_its_work_is_named():
    subject = launched(f"xor.b32 %r1, %t, %t;\nL: setp.eq.u32 %p1, %r1, 0;\n@%p1 trap;\n{STORE}", before=SHARED)
    assert not find_leads(subject)
    assert list(subject.kernel.left_out) == ["some code was not run: with invented inputs the kernel traps before it"]


@pytest.mark.parametrize(("further_instructions", "most"), [(0, 24), (15_000, 10)])
def test_the_limit_on_leads_is_named_and_is_lower_for_a_very_long_kernel(further_instructions, most):
    modes = (f"setp.ne.s32 %p1, %n, {mode};\n@%p1 bra M{mode};\n{STORE}\nM{mode}:" for mode in range(30))
    subject = launched("\n".join(modes) + "\nmov.u32 %r1, 0;" * further_instructions, before=SHARED)
    assert len(find_leads(subject)) == most
    assert [reason.endswith(f"limit of {most}") for reason in subject.kernel.left_out] == [True]


@pytest.mark.parametrize(
    ("before", "is_named"), [("", True), ("st.global.u32 [%b], 1;\nst.global.u32 [%c], 1;\n", False)]
)
def test_a_kernel_whose_work_no_case_reaches_is_named(before, is_named):
    test = "mul.lo.s32 %r2, %n, %n; xor.b32 %r3, %r2, %n;\nsetp.ne.s32 %p1, %r3, 123456788;\n@%p1 ret;\n"
    subject = launched(f"{before}{test}st.global.u32 [%a], 1;")
    subject.once(find_leads)
    assert bool(subject.kernel.left_out) == is_named


def test_a_loop_is_cut_by_its_own_branch_where_several_share_a_line():
    body = f"""mov.u32 %r1, 0;
        L: add.s32 %r1, %r1, 1; setp.ge.s32 %p1, %r1, %n; @%p1 bra AFTER; bra L;
        AFTER: {STORE}"""
    trial = trials_of(body).typical
    assert trial.cut_loops
    assert trial.execution.ending == "finished"


def test_no_case_is_proposed_for_a_comparison_that_only_infinity_meets():
    test = """mad.wide.u32 %rd1, %t, 1, %a; ld.global.u8 %r1, [%rd1]; cvt.rn.f64.u32 %fd1, %r1;
        setp.gt.f64 %p1, %fd1, 0d7FEFFFFFFFFFFFFF;"""
    assert launched(behind(test), before=SHARED).once(find_leads) == []


def test_a_cut_forces_no_other_branch_on_its_line():
    body = """mov.u32 %r1, 0; setp.ne.s32 %p1, %n, 0;
        L: @%p1 bra NEXT; st.global.u32 [%a], 1; NEXT: add.s32 %r1, %r1, 1; setp.lt.s32 %p2, %r1, %n; @%p2 bra L;"""
    trial = trials_of(body).typical
    assert trial.cut_loops
    assert "st.global.u32" not in {site.opcode for site in trial.execution.reached}


@pytest.mark.parametrize(("start", "has_overrun"), [("%nctaid.x", False), ("2", True)])
def test_the_small_grid_of_a_cooperative_case_proves_no_overrun(start, has_overrun):
    body = f"""mov.u32 %r1, %envreg2; st.global.u32 [%a], %r1;
        mov.u32 %r3, {start}; sub.s32 %r3, %r3, 64; mov.u32 %r9, s; mad.lo.s32 %r8, %r3, 4, %r9;
        st.shared.u32 [%r8], 0;"""
    subject = launched(body, launch=Launch((256, 1, 1), (64, 1, 1)), before=SHARED)
    assert bool(overruns_of_variables(subject)) == has_overrun
