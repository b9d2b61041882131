"""The HTML report in a real browser."""

import os
import re
import shutil

import pytest

from ptxlint.core.finding import Evidence, Severity
from ptxlint.core.report import CheckedKernel, Unchecked
from ptxlint.report.render import render
from ptxlint.report.style import printable
from ptxlint.rules.registry import all_rules
from tests.report.reports import ODD_NAMES, branch_finding, odd_report, report_of

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def show(browser, project):
    """Opens a report from a file, offline. Any script error, refused resource or request fails the test."""
    faults = []
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})

    def open_page(report):
        file = project / "report.html"
        file.write_text(render(report, "html"), encoding="utf-8")
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def mixed_report():
    findings = [
        branch_finding(kernels=("noisy",), severity=Severity.NOTE),
        branch_finding(kernels=("noisy",), severity=Severity.NOTE, rule="bank-conflict"),
        branch_finding(kernels=("noisy", "slow")),
        branch_finding(kernels=("wrong",), severity=Severity.ERROR, rule="misaligned-access", message="off by two"),
    ]
    names = ("quiet", "slow", "noisy", "wrong")
    return report_of(*findings, kernels=[CheckedKernel("relax.cu", name, f"{name}(int)") for name in names])


def test_kernels_and_findings_are_ranked(show):
    page = show(mixed_report())
    assert texts(page, "#kernels .name") == ["wrong", "noisy", "slow"]
    assert texts(page, "#kernels .count") == ["1", "3", "1"]
    assert texts(page, ".badge") == ["error", "warning", "note", "note"]


def test_filters_combine_and_clear(show):
    page = show(mixed_report())
    page.click("#severity-note")
    assert texts(page, ".card .rule") == ["divergent-branch", "bank-conflict"]
    page.click("#rule-divergent-branch")
    assert page.text_content("#status") == "1 of 4 findings"
    page.keyboard.press("Space")
    assert page.text_content("#status") == "2 of 4 findings"
    page.click("#clear")
    page.click("#kernels .choice:has-text('slow')")
    assert texts(page, ".badge") == ["warning"]
    page.click("#clear")
    page.fill("#search", "TWO off")
    assert texts(page, ".card .rule") == ["misaligned-access"]


def test_source_stands_beside_ptx(show):
    page = show(report_of(branch_finding()))
    assert "".join(texts(page, ".source .under-warning")) == "if (odd == 0)"
    assert "".join(texts(page, ".source .under-cause")) == "i % 2"
    assert "".join(texts(page, ".ptx .under-warning")).split() == ["@%p2", "bra", "$L__BB0_3"]
    source, ptx = (page.locator(selector).bounding_box() for selector in (".source", ".ptx"))
    assert source["y"] == ptx["y"]
    assert source["x"] < ptx["x"]


def test_an_excerpt_that_starts_inside_a_docstring_is_highlighted_as_the_file_is(show):
    source = 'def k(a):\n    """One\n\n\n\n    two\n    """\n    if a:\n        pass\n'
    page = show(report_of(branch_finding("k.py", source, line=8, related=())))
    assert texts(page, ".source .keyword") == ["if", "pass"]


def test_the_mark_on_a_very_long_line_is_kept(show):
    page = show(report_of(branch_finding(source="x;" * 5000 + "if (c) y;" * 900, line=1, column=10_001, related=())))
    assert "".join(texts(page, ".source .under-warning")) == "if (c)"
    assert len(page.text_content(".source .code")) < 500


def test_pictures_draw_the_evidence(show):
    evidence = (
        Evidence("lanes", "", (1, 1, 1, 0) + (None,) * 28),
        Evidence("sectors", "", (*(lane // 8 * 3 for lane in range(31)), None)),
        Evidence("banks", "", (0, 32, 64, 0, 5, 5) + (None,) * 26),
    )
    page = show(report_of(branch_finding(evidence=evidence)))
    assert texts(page, ".lanes .hot text") == ["0", "1", "2"]
    assert texts(page, ".lanes .cool text") == ["3"]
    assert texts(page, ".sectors .sector text") == ["0", "3", "6", "9"]
    assert page.locator(".sectors .wire").count() == 31
    assert texts(page, ".banks .bank.hot title") == ["bank 0: 3 words"]
    assert texts(page, ".banks .bank.cool title") == ["bank 5: 1 word"]


def test_every_rules_manual_opens(show):
    page = show(report_of(*(branch_finding(rule=name, evidence=()) for name in all_rules())))
    for name in all_rules():
        page.get_by_role("button", name=f"About {name}", exact=True).dispatch_event("click")
        assert page.inner_text("dialog h2") == name
        assert "When to ignore it" in texts(page, "dialog h3")
        page.keyboard.press("Escape")
    assert page.locator("dialog .example").count() >= 2


def test_unchecked_inputs_are_the_first_thing_on_the_page(show):
    page = show(report_of(errors=[Unchecked("b.cu", "nvcc failed")]))
    assert page.inner_text("h1").startswith("Incomplete")
    assert page.inner_text("#unchecked li") == "b.cu: nvcc failed"
    assert page.is_hidden("#filters")


@pytest.mark.parametrize("odd", ODD_NAMES, ids=ascii)
def test_odd_text_stays_text(show, odd):
    page = show(odd_report(odd))
    assert page.text_content("#kernels .name") == printable(odd)
    assert page.text_content(".place").endswith(f"{printable(odd)}.cu:1:1")
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(("scheme", "is_light"), [("light", True), ("dark", False)])
def test_both_themes(show, scheme, is_light):
    page = show(report_of(branch_finding()))
    page.emulate_media(color_scheme=scheme)

    def is_bright(property_name):
        color = page.evaluate("name => getComputedStyle(document.body)[name]", property_name)
        return sum(map(int, re.findall(r"\d+", color)[:3])) > 384

    assert (is_bright("backgroundColor"), is_bright("color")) == (is_light, not is_light)


def test_a_phone_does_not_scroll_sideways(show):
    page = show(mixed_report())
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_five_thousand_findings_load_a_batch_at_a_time(show):
    branch_finding()
    findings = [branch_finding(source=None, kernels=(f"k{i % 1000}",), message=f"number {i}.") for i in range(5000)]
    page = show(report_of(*findings))
    assert page.text_content("#status") == "5,000 findings"
    assert page.locator(".card").count() == 25
    assert page.locator("*").count() < 15_000
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.wait_for_selector(".card:nth-child(50)", state="attached")
    page.fill("#search", "4999.")
    assert texts(page, ".card h3") == ["number 4999."]
