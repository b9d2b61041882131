"""The tables of docs/costs.md, made from results.json."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).resolve().parents[2] / "docs" / "costs.md"
LANGUAGES = {"cu": "CUDA C++", "py": "Numba"}

Result = dict[str, Any]


def speed_cells(result: Result) -> dict[str, str]:
    counter = result["counter"]
    return {
        "From DRAM": f"{result['dram']['ratio']:.2f}x",
        "On chip": f"{result['on_chip']['ratio']:.2f}x ({result['on_chip']['where']})",
        "Counter": counter,
        "Bad": f"{result['bad_counters'][counter]:,}",
        "Good": f"{result['good_counters'][counter]:,}",
    }


def math_cells(result: Result) -> dict[str, str]:
    worst = result["worst"]
    return {
        "Wrong outputs": f"{result['wrong_share']['bad']:.0%}",
        "Worst input": ", ".join(f"{name} = {value}" for name, value in worst["inputs"].items()),
        "Bad": worst["bad"],
        "Good": worst["good"],
        "Exact": worst["exact"],
        "From DRAM": f"{result['dram']['ratio']:.2f}x",
        "On chip": f"{result['on_chip']['ratio']:.2f}x",
    }


def hazard_cells(result: Result) -> dict[str, str]:
    outcome = result["bad_outcome"]
    if "hang_seconds" in outcome:
        happened = f"hangs (stopped after {outcome['hang_seconds']} s)"
    elif "fault" in outcome:
        happened = f"fails with `{outcome['fault'].partition(':')[0]}`"
    else:
        happened = wrong_outputs(outcome["wrong_share"]["bad"])
    return {
        "Bad sample": happened,
        "Good sample": wrong_outputs(result["wrong_share"]["good"]),
        "Sanitizer": result["sanitizer"],
        "On the bad one": result["bad_report"],
        "On the good one": result["good_report"],
    }


def wrong_outputs(share: float) -> str:
    if not share:
        return "right"
    return f"{share:.0%} of outputs are wrong" if share >= 0.01 else f"1 output in {1 / share:,.0f} is wrong"


CELLS: dict[str, Callable[[Result], dict[str, str]]] = {
    "speed": speed_cells,
    "math": math_cells,
    "hazard": hazard_cells,
}


def table(results: Result, kind: str) -> str:
    rows = [
        {"Rule": f"`{rule}`", "Language": LANGUAGES[suffix], **CELLS[kind](result)}
        for rule, languages in results["rules"].items()
        for suffix, result in languages.items()
        if result["kind"] == kind
    ]
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def page_with(results: Result) -> str:
    """The page, with whatever stands between `<!-- NAME -->` and `<!-- end -->` made anew."""
    machine = "{card}, driver {driver}, ptxas {ptxas}, Nsight Compute {ncu}.\n".format(**results["machine"])
    parts = {"machine": machine} | {kind: table(results, kind) for kind in CELLS}
    marked = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
    return marked.sub(lambda part: f"<!-- {part[1]} -->\n{parts[part[1]]}<!-- end -->", PAGE.read_text())
