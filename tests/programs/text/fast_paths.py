"""String operations whose fast paths depend on length, character width and buffer sharing."""

import random
import re
import sys
import unicodedata
import zlib

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 40
ALPHABETS = ["ab, ", "aé ÿ\x80", "aaaaaaa€,", "aΣσßİ😀 ", "'\"\\\n\x00a\ud800", "e\u0301\u0323é\u1100\u1161ﬁ"]
rng = random.Random(5)


def generate_text():
    return "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice([0, 1, 2, 3, 7, 8, 16, 17, 33, 100, 300])))


def print_checksum(name, operation):
    print(name, zlib.crc32(ascii([operation(generate_text()) for _ in range(ROUNDS)]).encode()))


def pick_index(s):
    return rng.randint(-2, len(s) + 1)


print_checksum(
    "slices",
    lambda s: (
        s[::-1],
        s[pick_index(s) : pick_index(s) : -1],
        s[pick_index(s) :: 3],
        s[pick_index(s) : pick_index(s)],
        list(s),
    ),
)
print_checksum(
    "search",
    lambda s: (s.find(",", pick_index(s)), s.rfind("a", pick_index(s)), s.split(","), s.split(), s.strip("a€é")),
)
print_checksum("spans", lambda s: [match.span() for match in re.finditer("a|$", s)])
print_checksum("case", lambda s: (s.upper(), s.lower(), s.title(), s.swapcase(), s.casefold()))
print_checksum("repr", lambda s: (repr(s), "%r %s %d%%" % (s, s, len(s)), repr([s]), s.encode("unicode_escape")))
print_checksum("translate", lambda s: s.translate({97: rng.choice([None, "b", "xy", "é"]), 32: None, 233: "e"}))
for encoding in ["ascii", "latin-1", "cp1252", "utf-16", "utf-16-be", "utf-32", "utf-8"]:
    for errors in ["replace", "ignore"]:
        print_checksum(
            f"{encoding} {errors}", lambda s: (data := s.encode(encoding, errors), data.decode(encoding, errors))
        )
for form in ["NFC", "NFD", "NFKC", "NFKD"]:
    print_checksum(form, lambda s: unicodedata.normalize(form, s))
for pattern in [r"(^|[^a]),a", r"\w+, ", r"a{0,2}€,", r"(?<=a)[é ]*ÿ\x80", r"(.)\1€", r"(?:a|é )?😀 ?", r"\b.b,"]:
    print_checksum(
        pattern, lambda s: [match.span() for match in re.compile(pattern).finditer(s, max(pick_index(s), 0) // 2)]
    )

# Appending to a shared buffer must not change the earlier results that use it.
accumulated, data, snapshots = "", b"", []
for step in range(150):
    accumulated += "é€"[step % 2] * (step % 4) + str(step)
    data += b"%d," % step
    snapshots.append((accumulated, accumulated[len(accumulated) // 2], accumulated + "x", data, data + b"x"))
print(all(s[len(s) // 2] == middle and longer[-5:] == (s + "x")[-5:] for s, middle, longer, _, _ in snapshots))
print(all(longer_bytes[:-1] == b for _, _, _, b, longer_bytes in snapshots))
print(
    zlib.crc32(ascii([(s[len(s) * 2 // 3], longer[len(s) * 3 // 4], b) for s, _, longer, b, _ in snapshots]).encode())
)
