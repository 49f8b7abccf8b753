"""Regular expressions: backtracking, captures, Unicode positions and replacement."""

import re

CASES = [
    (r"(a|ab)(c|bcd)(d*)", "abcd"),
    (r"(?:(a)|b)*", "ab"),
    (r"(a*)*b", "aaab"),
    (r"(a|b)*?c", "abac"),
    (r"(\w+) \1\b", "an ant ant"),
    (r"(?<!\d)\d{2,3}(?!\d)", "1 2345 678"),
    (r"(?>a+)a|a++b", "aaab"),
    (r"(<)?x(?(1)>|;)", "<x; x;"),
    (r"(?i)stra\u00dfe|\u212a+", "..kK"),
    (r"(?m)^.{2}$", "abc\n\u00e9\U0001f600\nd"),
    (r"(?:x{2}){2,}?y", "xxxxxxy"),
    ("|".join(f"(k{number}!)" for number in range(80)), "k7 k77!"),
]
for pattern, text in CASES:
    match = re.search(pattern, text)
    print(match.span(), match.lastindex, ascii([group for group in match.groups() if group is not None]))

text = "caf\u00e9 = 12; " * 50
token = re.compile(r"(?P<name>[^\W\d]+)|(?P<number>\d+)|(?P<other>.)")
print([(match.lastgroup, match.end()) for match in token.finditer(text, 539)])
print(re.split(r"(,)|\b", "a,b c"), re.findall(rb"\d*", bytearray(b"1a22")), re.fullmatch("a|ab", "ab"))
print(re.sub(r"(?P<key>\w)=(\w)?", r"\2:\g<key>", "a=1 b="), re.subn("x*", lambda match: str(match.start()), "axb"))
