"""`search`, which uses a prefilter to skip positions, returns the same result as `match` tried at each position."""

import random
import re

choose_item = random.Random(5).choice
ATOMS = ["a", "b", "c", "é", " ", "[ab]", "[^a]", ".", r"\w", r"\b", "(?=a)", "(?<!b)", "(?i:A)", "^", "$"]


def generate_pattern(depth):
    parts = []
    for _ in range(choose_item([1, 2, 3, 4])):
        if depth and choose_item([True, False, False]):
            template = choose_item(["(%s)", "(?:%s)", "(?>%s)"])
            part = template % "|".join(generate_pattern(depth - 1) for _ in range(choose_item([1, 2, 3])))
        else:
            part = f"(?:{choose_item(ATOMS)})"
        parts.append(part + choose_item(["", "", "", "", "", "?", "+", "{2}", "{2,3}", "{9}"]))
    return "".join(parts)


match_count = 0
for _ in range(500):
    compiled = re.compile(generate_pattern(1))
    for _ in range(8):
        text = "".join(choose_item("aaabbcé ") for _ in range(12)).rjust(choose_item([0, 0, 0, 135]), "x")
        expected = next(filter(None, (compiled.match(text, position) for position in range(len(text) + 1))), None)
        assert repr(compiled.search(text)) == repr(expected), (compiled, text)
        match_count += expected is not None
print(match_count)
