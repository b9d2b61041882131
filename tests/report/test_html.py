"""The HTML report in a real browser."""

import os
import re
import shutil
from dataclasses import replace

import pytest

from ptxlint.core.finding import Evidence, Origin, Race, Severity, ThreadAccess
from ptxlint.core.report import CheckedKernel, Unchecked
from ptxlint.report.render import render
from ptxlint.report.style import printable
from ptxlint.rules.registry import all_rules
from tests.report.reports import ODD_NAMES, branch_finding, odd_report, report_of
from tests.rules import pictured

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

    def open_page(report, address=""):
        file = project / "report.html"
        file.write_text(render(report, "html"), encoding="utf-8")
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri() + address)
        return page

    yield open_page
    context.close()
    assert faults == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def mixed_report():
    findings = [
        branch_finding(kernels=("noisy",), severity=Severity.NOTE, line=7),
        branch_finding("src/other.cu", kernels=("noisy",), severity=Severity.NOTE, rule="bank-conflict"),
        branch_finding(kernels=("noisy", "slow")),
        branch_finding(kernels=("wrong",), severity=Severity.ERROR, rule="misaligned-access", message="off by two"),
    ]
    names = ("quiet", "slow", "noisy", "wrong")
    return report_of(*findings, kernels=[CheckedKernel("relax.cu", name, f"{name}(int)") for name in names])


def long_report(causes, sites=1):
    """Cause N has the message `number N.`, and the sites `N-0`, `N-1` and so on."""
    frame = branch_finding().frame._replace(line=4)
    findings = [
        branch_finding(
            source=None,
            kernels=(f"k{number % 1000}",),
            origin=Origin(frame, str(number), f"number {number}.", "swap them"),
            fingerprint=f"{number}-{site}",
            cost=0.5 / sites / (number + 1),
        )
        for number in range(causes)
        for site in range(sites)
    ]
    return report_of(*findings)


def test_kernels_files_and_causes_are_ranked(show):
    page = show(mixed_report())
    assert texts(page, "#kernels .name") == ["wrong", "noisy", "slow"]
    assert texts(page, "#kernels .count") == ["1", "3", "1"]
    assert texts(page, "#files .name") == ["relax.cu", "src/other.cu"]
    assert texts(page, ".badge") == ["error", "warning", "note", "note"]


def test_filters_combine_and_clear(show):
    page = show(mixed_report())
    page.click("#severity-note")
    assert texts(page, ".card .rule") == ["divergent-branch", "bank-conflict"]
    page.click("#rule-divergent-branch")
    assert page.text_content("#status") == "1 of 4 causes"
    page.keyboard.press("Space")
    assert page.text_content("#status") == "2 of 4 causes"
    page.click("#files .choice:has-text('other')")
    assert texts(page, ".card .rule") == ["bank-conflict"]
    page.click("#clear")
    page.click("#kernels .choice:has-text('slow')")
    assert texts(page, ".badge") == ["warning"]
    page.click("#clear")
    page.fill("#search", "TWO off")
    assert texts(page, ".card .rule") == ["misaligned-access"]


def test_filters_and_search_survive_reload_and_back(show):
    page = show(mixed_report())
    page.click("#severity-note")
    page.locator("#search").press_sequentially("other c")
    page.reload()
    assert (page.input_value("#search"), page.text_content("#status")) == ("other c", "1 of 4 causes")
    for status in ("2 of 4 causes", "4 causes"):
        page.go_back()
        page.wait_for_selector(f"#status:text-is('{status}')")
    assert page.input_value("#search") == ""


def test_the_readers_place_survives_reload_and_back(show):
    page = show(long_report(80))
    page.locator("#more").dispatch_event("click")
    page.click("#cause-40-0 > summary")
    page.wait_for_selector("#cause-40-0 .body")
    top = page.locator("#cause-40-0").bounding_box()["y"]

    def is_in_place():
        page.wait_for_selector("#cause-40-0[open]")
        return page.locator("#cause-40-0").bounding_box()["y"] == pytest.approx(top, abs=2)

    page.reload()
    assert is_in_place()
    page.locator("#kernels .choice").nth(3).dispatch_event("click")
    page.go_back()
    assert is_in_place()


def test_a_link_opens_a_site_far_down_the_list(show):
    page = show(long_report(60, sites=12))
    assert page.get_attribute("#site-0-0 a", "href") == "#at=site-0-0"
    page.goto(f"{page.url}#at=site-50-11")
    for _ in ("arriving", "reloaded"):
        page.wait_for_selector("#site-50-11 .source")
        assert 0 <= page.locator("#site-50-11").bounding_box()["y"] < 400
        page.reload()


@pytest.mark.parametrize("address", ["at=nothing", "kernel=99&file=%&severity=", "kernel=__proto__"])
def test_a_stale_address_leaves_a_working_page(show, address):
    page = show(mixed_report())
    page.goto(f"{page.url}#{address}")
    page.reload()
    assert page.text_content("#status").endswith("4 causes")


def address_of(page):
    return page.evaluate("location.hash")


def without(report, fingerprint):
    return replace(report, findings=[each for each in report.findings if each.fingerprint != fingerprint])


def test_a_filtered_view_survives_regenerating(show):
    page = show(mixed_report())
    for choice in ("#kernels .choice:has-text('slow')", "#files .choice", "#rules .choice:has-text('divergent')"):
        page.click(choice)
    page.click("#severity-warning")
    # An earlier kernel and file come, another goes, and the kernel gains a parameter.
    newcomer = branch_finding("a.cu", kernels=("added",), severity=Severity.ERROR, message="new")
    kernels = [CheckedKernel("relax.cu", name, f"{name}(int, float)") for name in ("added", "noisy", "slow")]
    later = show(report_of(newcomer, *mixed_report().findings[:3], kernels=kernels), address_of(page))
    assert texts(later, "[aria-pressed=true] .name") == ["warning", "divergent-branch", "relax.cu", "slow"]
    assert (later.text_content("#status"), texts(later, "#link-remarks p")) == ("1 of 4 causes", [])


def test_a_link_to_a_cause_outlives_the_site_that_named_it(show):
    report = long_report(30, sites=2)
    page = show(report)
    page.click("#cause-20-0 > summary")
    to_cause, to_site = (
        page.get_attribute(f"#cause-20-0 a:text('Link to this {noun}')", "href") for noun in ("cause", "site")
    )
    later = show(without(report, "20-0"), to_cause)
    assert (texts(later, ".linked[open] h3"), texts(later, "#link-remarks p")) == (["number 20."], [])
    later = show(without(report, "20-0"), to_site)
    assert later.locator(".linked").count() == 0
    assert "The linked finding is not in this report" in later.inner_text("#link-remarks")
    later.click("#severity-warning")
    assert later.inner_text("#link-remarks") == ""


def test_a_link_to_a_site_finds_it_when_it_has_become_its_own_cause(show):
    page = show(report_of(branch_finding(fingerprint="abc")), "#at=site-abc")
    assert page.get_attribute(".linked", "id") == "cause-abc"


def test_a_linked_finding_is_shown_when_the_links_filters_no_longer_select_it(show):
    report = report_of(branch_finding(fingerprint="a"), branch_finding(fingerprint="b", line=7, severity=Severity.NOTE))
    page = show(report, "#severity=warning&at=cause-b")
    assert page.get_attribute(".linked", "id") == "cause-b"
    assert "filters no longer select it" in page.inner_text("#link-remarks")


@pytest.mark.parametrize("is_clean", [False, True])
def test_the_page_names_what_a_link_no_longer_finds(show, is_clean):
    page = show(report_of() if is_clean else mixed_report(), "#kernel=<b>gone@relax.cu&file=old.cu&at=cause-1")
    assert texts(page, "#link-remarks code") == ["old.cu", "<b>gone@relax.cu"]
    assert "The linked finding is not in this report" in page.inner_text("#link-remarks")


def test_back_closes_the_manual_and_nothing_else(show):
    page = show(mixed_report())
    page.click("#severity-error")
    opener = page.get_by_role("button", name="About misaligned-access")
    opener.click()
    page.go_back()
    page.wait_for_selector("dialog", state="hidden")
    assert page.text_content("#status") == "1 of 4 causes"
    assert opener.evaluate("button => button === document.activeElement")
    page.go_forward()
    page.wait_for_selector("dialog[open]")
    page.reload()
    assert page.inner_text("dialog[open] h2") == "misaligned-access"


def test_closing_the_manual_leaves_no_step_for_back(show):
    page = show(mixed_report())
    page.click("#severity-error")
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.click("dialog button")):
        page.get_by_role("button", name="About misaligned-access").click()
        close()
        page.wait_for_selector("dialog", state="hidden")
        while page.evaluate("history.state.manual"):
            page.wait_for_timeout(10)
    page.go_back()
    page.wait_for_selector("#status:text-is('4 causes')")


def test_the_list_says_that_it_is_ranked_and_a_filter_keeps_the_ranks(show):
    page = show(mixed_report())
    assert page.inner_text("#order").startswith("Ranked in the order to fix them")
    page.click("#severity-note")
    assert texts(page, ".rank") == ["3.", "4."]


@pytest.mark.parametrize(
    ("start", "keys"),
    [
        ("#rule-divergent-branch", ["Space", "Escape"]),
        ("#to-filters", ["Enter", "Shift+Tab", "Enter"]),
        ("#kernels > :last-child", ["Tab", "Enter"]),
        ("#search", ["0", "Enter"]),
    ],
)
def test_the_keyboard_has_a_short_way_from_the_filters_to_the_list(show, start, keys):
    page = show(long_report(80))
    page.focus(start)
    for key in keys:
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.parentElement.id") == "cause-0-0"
    assert page.locator("#cause-0-0[open]").count() == 1


def test_a_folded_cause_shows_its_cost(show):
    page = show(long_report(20, sites=2))
    assert page.locator(".card[open]").count() == 1
    assert page.inner_text("#cause-1-0 .size").split("\n") == ["costs 25%", "2 sites"]


def test_printing_shows_everything_and_then_restores_the_page(show):
    page = show(long_report(26, sites=9))
    page.emulate_media(media="print")
    page.wait_for_selector("#site-25-8 .source")
    assert page.locator("main details:not([open])").count() == 0
    page.emulate_media(media="screen")
    page.wait_for_selector("#site-25-8", state="detached")
    assert page.locator(".card[open]").count() == 1


def test_a_printout_has_as_many_pages_as_the_unfolded_report(show):
    page = show(long_report(26))
    printed = page.pdf()
    assert page.locator(".card[open]").count() == 1
    page.emulate_media(media="print")
    page.wait_for_selector("#cause-25-0[open]")
    pages, unfolded = (len(re.findall(rb"/Type /Page\b", pdf)) for pdf in (printed, page.pdf()))
    assert pages == unfolded > 5


def test_the_first_cause_is_a_few_tabs_away(show):
    page = show(long_report(80))
    for _ in range(5):
        page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.parentElement.id") == "cause-0-0"


def test_a_clean_report_says_what_was_checked(show):
    page = show(report_of(rules=("bank-conflict",)))
    assert page.inner_text("#checked ul").split("\n") == ["relax.cu: relax", "Rules: bank-conflict"]


def test_a_source_that_is_newer_than_its_ptx_says_so(show):
    finding = branch_finding()
    assert "newer than its PTX" in show(report_of(finding, newer_sources={finding.path})).inner_text(".source")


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
    assert "".join(texts(page, ".source .under-warning")) == "if (c) y"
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


@pytest.mark.parametrize("suffix", [".cu", ".py"])
def test_the_pictures_of_real_kernels_show_what_python_works_out(show, project, suffix):
    branches = ["two_loops_0", "else_if_2", "ternary_3", "early_return_4"]
    report, lines = pictured.checked(project, suffix, only=[*branches, "mild_load_first", "shared_column"])

    def page_of(name):
        return show(replace(report, findings=[each for each in report.findings if each.line == lines[name]]))

    def numbers(page, selector):
        return [int(re.findall(r"\d+", text)[-1]) for text in texts(page, selector)]

    for name in branches:
        page = page_of(name)
        first, second = numbers(page, ".lanes .hot text"), numbers(page, ".lanes .cool text")
        assert [1 if lane in first else 0 if lane in second else None for lane in range(32)] in pictured.marked_lanes(
            name
        )
    assert numbers(page_of("mild_load_first"), ".sectors .plain title") in pictured.touched("mild_load_first")
    banks = [[word % 32 for word in warp] for warp in pictured.touched("shared_column")]
    assert numbers(page_of("shared_column"), ".banks .plain title") in banks


def test_a_wide_access_shows_every_word_of_its_worst_phase(show):
    words = (*range(0, 32, 2), *(lane * 4 for lane in range(16)))
    page = show(report_of(branch_finding(evidence=(Evidence("banks", "", words, width=8),))))
    assert texts(page, ".bank.hot text") == [str(bank) for bank in range(32) if bank % 4 < 2]
    assert texts(page, ".later text") == [str(lane) for lane in range(16)]


def test_sectors_a_run_time_stride_apart_are_drawn_apart_and_unnumbered(show):
    page = show(report_of(branch_finding(evidence=(Evidence("sectors", "", tuple(range(32)), stride="`n` floats"),))))
    assert (page.locator(".sectors .skipped").count(), set(texts(page, ".sector text"))) == (31, {""})
    assert "they lie n floats apart" in page.inner_text("figcaption")


def test_a_race_has_two_threads_and_the_missing_barrier(show):
    race = Race(ThreadAccess("thread 33", "writes"), ThreadAccess("thread 1", "reads"), "s[33]", "__syncthreads()")
    page = show(report_of(branch_finding(evidence=(Evidence("race", "", race=race),))))
    steps = ["thread 33", "thread 1", "writes s[33]", "no __syncthreads() here", "reads s[33]"]
    assert texts(page, ".timeline > div") == steps


def test_every_rules_manual_opens(show):
    page = show(report_of(*(branch_finding(rule=name, evidence=()) for name in all_rules())))
    page.click("#fold")
    page.dispatch_event("#more", "click")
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


def test_a_phone_shows_the_whole_warp_the_mark_and_the_files_name(show):
    source = " " * 40 + "x = y; " * 20 + "if (c) z;"
    page = show(report_of(branch_finding("folder/" * 20 + "k.cu", source, line=1, column=181, related=())))
    page.set_viewport_size({"width": 380, "height": 700})
    page.wait_for_selector("svg.compact")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    for selector in (".lanes .cell", ".source .under-warning", ".place .file"):
        box = page.locator(selector).last.bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 380


def test_a_thousand_causes_load_a_batch_at_a_time(show):
    page = show(long_report(1000))
    assert page.text_content("#status") == "1,000 causes"
    assert page.locator(".card").count() == 25
    assert page.locator("*").count() < 15_000
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.wait_for_selector(".card:nth-child(50)", state="attached")
    page.fill("#search", "999.")
    assert texts(page, ".card h3") == ["number 999."]
