"""Damages valid PTX in ways that mostly keep it readable, so that the analysis meets code that no compiler writes."""

import re

import ptxlint

_WORD = re.compile(r"%[\w.]+|\$?[A-Za-z_][\w$.:]*|-?\d\w*")
_NUMBERS = ("0", "-1", "31", "64", "4294967295", "-9223372036854775808", "0f7FC00000", "0f00000001", "0fFF800000")


def mutated(text, random):
    lines = text.split("\n")
    statements = [index for index, line in enumerate(lines) if line.startswith(("\t", "$L")) and ".loc" not in line]
    for _ in range(random.choice([1, 2, 4, 12])):
        at, other = random.choice(statements), random.choice(statements)
        words, donors = list(_WORD.finditer(lines[at])), _WORD.findall(lines[other])
        action = random.randrange(8)
        if action == 0 and not lines[at].endswith(":"):
            lines[at] = ""
        elif action == 1:
            lines[at], lines[other] = lines[other], lines[at]
        elif action == 2 and "," in lines[at]:
            lines[at] = lines[at].rpartition(",")[0] + ";"
        elif words and donors:
            word = words[0] if action == 3 else random.choice(words)
            new = donors[0] if action == 3 else random.choice(_NUMBERS if action == 4 else donors[1:] or donors)
            lines[at] = lines[at][: word.start()] + new + lines[at][word.end() :]
    return "\n".join(lines)


def internal_errors(text):
    report = ptxlint.check_ptx(text, ptxas="off", min_severity="note", include_libraries=True)
    ptxlint.render(report)
    return [error.message for error in report.errors if "internal error" in error.message]
