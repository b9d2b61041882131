"""A fix that was offered as safe is applied only if it still is."""

import asyncio
from types import SimpleNamespace

import pytest
from lsprotocol import types

from ptxlint.server.actions import Actions, doubt_of
from ptxlint.server.jobs import CheckedFix


@pytest.mark.parametrize(
    ("offered", "checked", "is_applied"), [(True, True, True), (True, False, False), (False, False, True)]
)
def test_an_unsafe_edit_needs_an_unsafe_title(offered, checked, is_applied):
    async def run(_):
        return CheckedFix([], {}, is_safe=checked)

    schedule = SimpleNamespace(job=str, worker=SimpleNamespace(run=run), edited_since=lambda _: set())
    action = types.CodeAction("Fix", data={"input": "k.cu", "cause": "c", "safe": offered})
    failure = asyncio.run(Actions(schedule, None, types.ClientCapabilities()).resolve(action))
    assert (failure is None, action.edit is not None) == (is_applied, is_applied)


def test_a_fix_that_no_run_confirmed_says_why():
    async def run(_):
        return CheckedFix([], {}, is_safe=True, doubt="it reads a texture")

    schedule = SimpleNamespace(job=str, worker=SimpleNamespace(run=run), edited_since=lambda _: set())
    action = types.CodeAction("Fix", data={"input": "k.cu", "cause": "c", "safe": True})
    asyncio.run(Actions(schedule, None, types.ClientCapabilities()).resolve(action))
    assert action.edit and doubt_of(action) == "not confirmed by a run: it reads a texture"
