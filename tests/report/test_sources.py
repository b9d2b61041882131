"""A `.file` directive can name any path; only the project's own source may be quoted."""

import os

import pytest

from ptxlint.core.settings import FORMATS
from ptxlint.core.sources import Sources
from ptxlint.report.render import render
from tests.report.reports import branch_finding, report_of

PRIVATE = "privatetext\n" * 12


@pytest.mark.parametrize(
    "content",
    [b"a\nb\n", b"a\r\nb\r\n", b"a\rb\r", b"\xef\xbb\xbfa\nb\n", b"a\nb", b"a\nb\0"],
    ids=["plain", "crlf", "cr", "bom", "no final newline", "nul"],
)
def test_files_as_people_save_them(project, content):
    (project / "K é.CU").write_bytes(content)
    assert Sources([project]).lines("K é.CU") == ["a", "b"]


def test_lines_are_numbered_as_a_compiler_numbers_them(project):
    (project / "k.cu").write_bytes(b"a\x0cb \xe2\x80\xa8 // caf\xe9\nsecond\n")
    sources = Sources([project])
    assert [sources.line("k.cu", number) for number in (0, 2, 3)] == [None, "second", None]


def test_a_root_may_be_reached_through_a_link(project):
    (project / "k.cu").write_text("a\n")
    (project.parent / "link").symlink_to(project)
    assert Sources([project.parent / "link"]).lines(str(project / "k.cu")) == ["a"]


@pytest.fixture(
    params=[
        "../outside.cu",
        "../project-sibling/k.cu",
        ".env",
        "notes.txt",
        "link-out.cu",
        "link-to-env.cu",
        "linked-folder/outside.cu",
        "pipe.cu",
        "folder.cu",
        "nul\0.cu",
        "long" * 2000 + ".cu",
    ],
    ids=lambda name: ascii(name[:24]),
)
def forbidden(request, project):
    (project.parent / "project-sibling").mkdir()
    for name in ("../outside.cu", "../project-sibling/k.cu", ".env", "notes.txt"):
        (project / name).write_text(PRIVATE)
    (project / "link-out.cu").symlink_to("../outside.cu")
    (project / "link-to-env.cu").symlink_to(".env")
    (project / "linked-folder").symlink_to("..")
    (project / "folder.cu").mkdir()
    os.mkfifo(project / "pipe.cu")
    return request.param


def test_no_format_quotes_a_file_that_is_not_the_projects_source(project, forbidden):
    assert Sources([project]).lines(forbidden) is None
    report = report_of(branch_finding(forbidden, None, input="theirs.ptx"))
    for format in FORMATS:
        assert "privatetext" not in render(report, format)


@pytest.mark.parametrize("format", ["text", "html"])
def test_the_same_text_is_quoted_from_the_projects_source(project, format):
    assert "privatetext" in render(report_of(branch_finding("k.cu", PRIVATE)), format)
