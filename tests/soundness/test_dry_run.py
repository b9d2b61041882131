"""Whatever the dry run does not taint, it computes as the interpreter does: who runs what, where, and which way."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from ptxlint.analysis.dryrun import run as dry_runs
from ptxlint.analysis.dryrun.inputs import Inputs
from ptxlint.analysis.dryrun.taint import MADE_UP
from ptxlint.analysis.dryrun.trace import Branch, Gap, Touch
from ptxlint.core.launch import Launch
from tests.soundness.arithmetic import decode
from tests.soundness.claims import analysed
from tests.soundness.generator import generate
from tests.soundness.interpreter import SYMBOLS, run

SCALARS = {"n": "s32", "m": "s32", "size": "s64", "scale": "f32"}
ANYTHING = None


def compare(seed):
    """Raises AssertionError at the first difference. Counts what was compared, by kind."""
    # The ISA fixes no exact result for an approximate function.
    case = generate(seed, launches=1, without=["real_function"])
    (launch,), kernel = case.launches, analysed(case.text)
    # A third of the runs are told nothing, and have to taint all that rests on what they make up.
    scalars = [decode(launch.arguments[name], kind) for name, kind in SCALARS.items()]
    known = Launch(case.block, launch.grid, arguments=(None, None, *scalars)) if seed % 3 else Launch(case.block)
    grid = launch.grid if seed % 3 else (2000, 6, 6)
    trace = dry_runs.execute(kernel, Inputs(known, case.block, grid, launch.block_index))
    pointers = {it.name: int(vector[0]) for it, (vector, _) in trace.values.items() if it.name in ("input", "output")}
    steps, finished = run(case.text, launch._replace(arguments=launch.arguments | pointers))
    if not finished:
        return Counter()
    real, tested = really_done(steps), Counter()
    dry, doubtful = dry_done(kernel, trace)
    is_whole = trace.is_complete and not doubtful and not any(isinstance(event, Gap) for event in trace.events)
    is_whole &= not any(isinstance(event, Branch) and event.taint & MADE_UP for event in trace.events)
    for key in dry.keys() | {key for key in real if is_whole and key[0] in {line for line, _ in dry}}:
        remaining = iter(real[key])
        is_part = all(any(ANYTHING in (own, other) or own == other for other in remaining) for own in dry[key])
        assert is_part, f"line {key[0]}, thread {key[1]}: the dry run has {dry[key]}, the interpreter {real[key]}"
        assert len(dry[key]) == len(real[key]) or not is_whole, f"line {key[0]}, thread {key[1]}: it runs more often"
        tested.update(type(own).__name__ for own in dry[key])
    return tested + Counter(whole=is_whole, gaps=any(isinstance(event, Gap) for event in trace.events))


def really_done(steps):
    """For each line and thread, in order: the addresses, or whether the branch was taken."""
    done = defaultdict(list)
    for step in steps:
        statement, enabled = step.statement, set(step.enabled)
        for position, thread in enumerate(step.threads):
            if statement.name in ("bra", "ret", "exit"):
                done[statement.line, thread].append(thread in enabled)
            elif step.addresses and thread in enabled:
                done[statement.line, thread].append(step.addresses[position] and step.addresses[position] % 2**32)
    return done


def dry_done(kernel, trace):
    """The same, of the events whose mask is not tainted; and whether there are others."""
    done, doubtful = defaultdict(list), False
    for event in trace.events:
        if event.visit.detour or event.control & MADE_UP:
            doubtful = True
        elif isinstance(event, Touch):
            variable = kernel.pointers.variable(event.access.base)
            (root,) = kernel.aliasing.arrays(event.access) if variable else [None]
            moved = SYMBOLS[variable.name] - trace.variables[root.name].address if variable else 0
            for thread in np.flatnonzero(event.mask):
                address = (int(event.bases[thread]) + event.access.offset + moved) % 2**32
                done[event.access.instruction.line, thread].append(ANYTHING if event.taint & MADE_UP else address)
        elif isinstance(event, Branch) and (branch := event.visit.block.branch).opcode.name != "brx":
            for thread in np.flatnonzero(event.mask):
                jumps = bool(event.taken[thread]) == isinstance(branch.guard, str)
                done[branch.line, thread].append(ANYTHING if event.taint & MADE_UP else jumps)
    return done, doubtful


def compare_all(seeds):
    tested = Counter()
    for seed in seeds:
        try:
            tested += compare(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from None
    return tested


def test_untainted_addresses_masks_and_branches_are_the_interpreters():
    tested = compare_all(range(150))
    assert all(tested[kind] for kind in ("int", "bool", "whole", "gaps")), tested


def test_a_missing_taint_is_caught(monkeypatch):
    monkeypatch.setattr(dry_runs, "as_choice", lambda taint: 0)
    with pytest.raises(AssertionError, match="line"):
        compare_all(range(150))
