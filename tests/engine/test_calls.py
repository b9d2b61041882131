"""A call that is not followed is never passed over in silence."""

import pytest

import ptxlint
from ptxlint.core.limits import MAX_CALL_DEPTH
from tests.support import module


def check(body, before="", **options):
    return ptxlint.check_ptx(module(body, before), ptxas="off", **options)


@pytest.mark.parametrize(
    ("body", "before", "words"),
    [
        ("P: .callprototype ()_ (); call %a, (), P;", "", "through a pointer"),
        ("call _Z5othervv;", ".extern .func _Z5othervv();", "in another module"),
        ("call again;", ".func again() { call again; ret; }", "`again` is recursive"),
    ],
)
def test_a_call_that_cannot_be_followed_is_skipped(body, before, words):
    report = check(body, before)
    assert [words in skipped.reason for skipped in report.skipped] == [True]
    assert (report.exit_code, check(body, before, strict=True).exit_code) == (0, 2)


def test_a_call_past_the_depth_limit_is_not_checked():
    chain = "".join(f".func f{n + 1}() {{ call f{n}; ret; }}\n" for n in range(MAX_CALL_DEPTH))
    report = check(f"call f{MAX_CALL_DEPTH};", ".func f0() { ret; }\n" + chain)
    assert report.exit_code == 2
    assert "its call to `f0` is past ptxlint's limit" in report.errors[0].message


def test_the_runtimes_own_functions_are_not_the_users_code():
    assert check("call vprintf;", ".extern .func vprintf();").skipped == []


def test_an_external_function_keeps_its_name_inside_an_inlined_one():
    before = ".extern .func vprintf(); .extern .func other(); .func say() { call vprintf; call other; ret; }"
    report = ptxlint.check_ptx(module("call say;", before), ptxas="off")
    assert ["`other`" in each.reason for each in report.skipped] == [True]
