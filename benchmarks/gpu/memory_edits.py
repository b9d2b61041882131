"""Compares the costs that ptxlint states for the kernels of `memory_edits.cu` with what their edits gained on a GPU.

    nvcc -arch=sm_90 -O3 benchmarks/gpu/memory_edits.cu -o edits && ./edits > benchmarks/gpu/memory_edits.txt
    python -m benchmarks.gpu.memory_edits

Only the first command needs a GPU.
"""

from math import sqrt
from pathlib import Path
from statistics import correlation, fmean

import ptxlint

SOURCE = Path(__file__).with_suffix(".cu")
PAYS = 1.05


def ranks(numbers: list[float]) -> list[float]:
    """Equal numbers share the mean of their ranks."""
    ordered = sorted(numbers)
    return [ordered.index(number) + (ordered.count(number) - 1) / 2 for number in numbers]


def main() -> None:
    report = ptxlint.check(SOURCE, block=(256,), arch="sm_90", select=["memory"], min_severity="note")
    costs, savings, warned = [], [], []
    for line in SOURCE.with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        kernel, from_dram, from_l2 = line.split()
        findings = [finding for finding in report.findings if kernel in finding.kernels]
        is_warning = any(finding.severity == "warning" for finding in findings)
        costs.append(sum(finding.cost or 0 for finding in findings))
        savings.append(1 - 1 / sqrt(float(from_dram) * float(from_l2)))
        if is_warning:
            warned.append((float(from_dram), float(from_l2)))
        severity = "warning" if is_warning else "note"
        print(f"{kernel:32} {severity:8} cost {costs[-1]:.2f}, gains {from_dram} from DRAM and {from_l2} from L2")
    error = fmean(abs(cost - saving) for cost, saving in zip(costs, savings, strict=True))
    print(f"Spearman {correlation(ranks(costs), ranks(savings)):.2f}, mean error {error:.2f}")
    in_dram, in_l2 = (sum(gain >= PAYS for gain in gains) for gains in zip(*warned, strict=True))
    print(f"Of {len(warned)} warnings, {in_dram} gain 5% from DRAM and {in_l2} from L2")


if __name__ == "__main__":
    main()
