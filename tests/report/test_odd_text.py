"""Whatever a file name, a kernel name or a source line holds, it stays text in every format."""

import json
import os
import re
from urllib.parse import unquote_to_bytes

import pytest

from ptxlint.core.report import Unchecked
from ptxlint.core.settings import FORMATS
from ptxlint.report.github import job_summary
from ptxlint.report.render import render
from ptxlint.report.style import printable
from tests.report.reports import ODD_NAMES, annotations, odd_report, report_of

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(params=ODD_NAMES, ids=ascii)
def odd(request):
    return request.param


def test_printable_spells_out_only_what_would_be_obeyed_or_hidden():
    assert printable("a\x1b[0m\n\u202e\udce9\x9b é漢\u3000\\") == "a\\x1b[0m\\n\\u202e\\udce9\\x9b é漢\u3000\\"


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_gets_out(odd, format):
    assert render(odd_report(odd), format).replace("\n", "").isprintable()


@pytest.mark.parametrize("format", ["text", "concise"])
def test_a_terminal_report_has_only_its_own_colours_and_lines(odd, format):
    plain = render(odd_report(odd), format)
    assert re.sub(r"\x1b\[[\d;]*m", "", render(odd_report(odd), format, color=True)) == plain
    assert plain.count("\n") == render(odd_report("ordinary"), format).count("\n")
    assert f"{printable(odd)}.cu:1:1" in plain
    assert annotations(plain) == []
    assert render(odd_report(odd), format, unicode=False).isascii()


def test_a_compilers_message_cannot_command_the_runner():
    report = report_of(errors=[Unchecked("k.cu", "nvcc failed\n  ::error::forged")])
    assert [len(annotations(render(report, format))) for format in ("text", "concise", "github")] == [0, 0, 1]


def test_json_keeps_the_exact_names(odd):
    document = json.loads(render(odd_report(odd), "json"))
    assert os.path.samefile(document["findings"][0]["path"], f"{odd}.cu")
    assert document["kernels"][0]["display_name"] == odd


def test_github(odd):
    unchecked, (level, properties, message), notice = annotations(render(odd_report(odd), "github"))
    assert (unchecked[0], level, notice[0]) == ("error", "warning", "notice")
    assert printable(properties["file"]) == printable(f"{odd}.cu")
    assert properties["line"] == "1"
    assert message.startswith(f"{printable(odd)}\n")


def test_the_job_summary(odd):
    row = next(line for line in job_summary(odd_report(odd)).split("\n") if line.startswith("| warning"))
    assert re.findall(r"[|`<>\[\]*$&]", re.sub(r"\\.", "", row)) == ["|"] * 8
    assert printable(odd) in re.sub(r"\\(.)", r"\1", row)


def test_sarif(odd):
    [result] = json.loads(render(odd_report(odd), "sarif"))["runs"][0]["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w.~%/-]+", uri, re.ASCII)
    assert os.fsdecode(unquote_to_bytes(uri)) == f"{odd}.cu"
    assert re.findall(r"\]\((\w+)\)", result["message"]["text"]) == ["1", "2"]
    assert not re.search(r"(?<!\{)\{0\}", result["message"]["text"])


@pytest.mark.parametrize("format", ["sarif", "gitlab"])
def test_strict_json_parsers_meet_no_lone_surrogate(format):
    document = json.loads(render(odd_report("caf\udce9"), format))
    assert "\udce9" not in json.dumps(document, ensure_ascii=False)


def test_html_has_only_its_own_elements(odd):
    def tags(name):
        return re.findall(r"<[/!]?[\w-]+", render(odd_report(name), "html"))

    assert tags(odd) == tags("ordinary")
