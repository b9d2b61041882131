"""Fuzzes the executor with mutated PTX: any input may be refused or may fault, and none may crash it.

python -m tests.fuzz.executor SECONDS [FIRST_SEED]

Build the executor with the sanitizers first, as `.ci/sanitized` does, so that a stray access is seen.
"""

import re
import struct
import sys
import time
from functools import cache
from pathlib import Path
from random import Random

from ptxlint.core.errors import InputError
from ptxlint.execute.binding import Device
from ptxlint.execute.translate import Linked
from ptxlint.ptx.reader import read_module
from tests.execute.support import compiled
from tests.fuzz.mutations import mutated

_ROOT = Path(__file__).parents[2]
_QUALIFIER = re.compile(r"\.[a-z]\w*")
_BUFFER_BYTES = 1 << 14
_NUMBERS = (0, 1, 3, 32, 100, 1 << 31, (1 << 64) - 1)


@cache
def corpus():
    texts = [path.read_text() for path in sorted(_ROOT.glob("samples/*/*.cu.ptx"))]
    own = [compiled(path.name) for path in sorted(_ROOT.glob("tests/execute/kernels/*.cu"))]
    return texts + own * (len(texts) // len(own))


def with_other_qualifiers(text, random):
    """Gives a few instructions a type, a width or a space that their operands were not made for."""
    found = list(_QUALIFIER.finditer(text, text.find("{")))
    for match in sorted(random.sample(found, random.choice([0, 1, 4])), key=lambda match: -match.start()):
        kept = random.choice(["", match[0]])
        text = text[: match.start()] + kept + random.choice(found)[0] + text[match.end() :]
    return text


def endings(seed):
    """Of the launches of one mutated module."""
    random = Random(seed)
    text = with_other_qualifiers(mutated(random.choice(corpus()), random), random)
    device, found = Device(), []
    try:
        module = read_module(text, "k.ptx")
        loaded = device.load(Linked([module]))
        for kernel in module.kernels:
            parameters = [_argument(device, parameter.size, random) for parameter in kernel.parameters]
            grid, block = (random.randint(1, 3), 1, 1), random.choice([(64, 1, 1), (1, 1, 1), (9, 5, 1)])
            options = {"most_steps": 50_000, "is_cooperative": random.random() < 0.5}
            found.append(loaded.launch(kernel.name, grid, block, parameters, random.choice([0, 500]), **options).ending)
    except InputError:
        found.append("refused")
    return found


def _argument(device, size, random):
    if size == 8 and random.random() < 0.9:
        data = random.randbytes(_BUFFER_BYTES) if random.random() < 0.5 else bytes(_BUFFER_BYTES)
        return struct.pack("<Q", device.upload(data))
    return struct.pack("<Q", random.choice(_NUMBERS))[:size]


if __name__ == "__main__":
    from collections import Counter
    from itertools import count

    deadline, tally = time.monotonic() + float(sys.argv[1]), Counter()
    for seed in count(int(sys.argv[2]) if sys.argv[2:] else 0):
        print(seed, end="\r", flush=True)
        tally.update(["modules", *endings(seed)])
        if time.monotonic() > deadline:
            break
    print(dict(tally))
