"""Damages source code word by word, and JSON value by value."""

import json
import re

_TOKEN = re.compile(r"\w+|\s+|<<<|>>>|\"\"\"|.", re.DOTALL)
_NUMBERS = ("0", "-1", "1", "33", "1025", "2147483648", "18446744073709551616", "1e999", "0.5", "0x", "09", "9" * 5000)
_ODD_TEXT = ("\r", "\f", "\0", "\\\n", "\n", "é", "\u2028", "\ufeff", "\\", "'", '"', "/*", "//", "#", "../", " ")
_ODD_VALUES = (None, True, -1, 1 << 70, 1e308, float("nan"), "", "\0", "\ud83d", "..", "/", "x" * 300, [], {}, [[]])


def damaged_text(text, random, words=()):
    tokens = _TOKEN.findall(text) or [" "]
    for _ in range(random.choice([1, 1, 2, 4])):
        at, other = random.randrange(len(tokens)), random.randrange(len(tokens))
        names = [index for index, token in enumerate(tokens) if token.isidentifier()] or [at]
        numbers = [index for index, token in enumerate(tokens) if token.isdigit()] or [at]
        match random.randrange(10):
            case 0:
                tokens[at : at + random.choice([1, 2, 8])] = [""]
            case 1:
                tokens[at:at] = tokens[other : other + random.choice([1, 4, 20])] * random.choice([1, 1, 1, 60])
            case 2:
                tokens.insert(at, random.choice(_ODD_TEXT) * random.choice([1, 1, 60]))
            case 3:
                tokens[random.choice(numbers)] = random.choice(_NUMBERS)
            case 4 | 5:
                tokens[random.choice(names)] = tokens[random.choice(names)]
            case 6 | 7:
                tokens[random.choice(random.choice([names, numbers]))] = random.choice(words or _NUMBERS)
            case _:
                lines = "".join(tokens).split("\n")
                lines.insert(random.randrange(len(lines)), random.choice(lines))
                del lines[random.randrange(len(lines))]
                tokens = _TOKEN.findall("\n".join(lines)) or [" "]
    return "".join(tokens)


def damaged_json(text, random, words=()):
    try:
        document = [json.loads(text)]
    except (ValueError, RecursionError):
        return damaged_text(text, random)
    places = [(document, 0)]
    for holder, key in places:
        if isinstance(value := holder[key], dict | list):
            places += [(value, each) for each in (value if isinstance(value, dict) else range(len(value)))]
    (holder, key), (donor, donor_key) = random.choice(places), random.choice(places)
    action = random.randrange(12)
    if action == 0:
        return damaged_text(text, random)
    if action == 1 and holder is not document:
        del holder[key]
    elif action == 2 and isinstance(holder, list):
        holder.append(holder[key])
    elif action == 3:
        holder[key] = json.loads(json.dumps(donor[donor_key]))
    elif action > 4 and (texts := [(one, at) for one, at in places if isinstance(one[at], str)]):
        ((holder, key),) = random.choices(texts, [len(one[at]) + 1 for one, at in texts])
        holder[key] = damaged_text(holder[key], random, (*words, "\ud83d"))
    else:
        holder[key] = random.choice(_ODD_VALUES)
    return json.dumps(document[0], indent=random.choice([None, 1]))
