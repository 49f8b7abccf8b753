"""The methods that str, bytes and bytearray share, on ASCII and non-ASCII text."""

for string_type in (str, bytes, bytearray):

    def convert(text, string_type=string_type):
        return text if string_type is str else string_type(text, "ascii")

    line = convert("  one, two,,three\t\n")
    print(line.split(), line.split(convert(","), 2), line.rsplit(None, 1), line.strip(), line.lstrip(convert(" no")))
    print(
        line.find(convert("t")), line.rfind(convert("t"), 0, -6), line.count(convert(",")), line.find(convert(""), 99)
    )
    print(line.partition(convert(",,")), line.rpartition(convert("?")), line.replace(convert(""), convert("-"), 3))
    print(
        line.title(), line.swapcase(), line.expandtabs(4), convert("-7").zfill(5), convert("ab").center(7, convert("*"))
    )
    print(convert("a\r\nb\rc\x0cd").splitlines(True), convert("+").join([convert("x"), convert("y")]) * 2, line[::-3])

wide = "\u00e9t\u00e9 \U0001f600 \ud800" * 40
assert [wide[index] for index in range(len(wide))] == list(wide)
assert all(wide.find("\U0001f600", start) == start + 4 for start in range(0, len(wide), 7))
print(ascii(wide[130:140]), ascii(wide[::-50]), ascii(wide.split()[-2:]), ascii("\u2003x\x85".strip()))
print(ascii("\u039f\u0394\u039f\u03a3 \u03a3".lower()), "stra\u00dfe".upper(), ascii("\u01c6x \ufb01n".title()))
print([(c.isdecimal(), c.isdigit(), c.isnumeric()) for c in "\u0663\u00b2\u00bd\u4e09"])
print(repr("it's"), repr("\"'\x00\u200b"), "abc".translate(str.maketrans("a", "A", "c")))
print(bytes.fromhex("01 ff10").hex(":", 2), b"abc".translate(None, b"b"), bytes(range(3)) + bytearray(1))

accumulated = ""
for number in range(300):
    previous = accumulated
    accumulated += str(number)
    assert previous + "!" != accumulated and accumulated.startswith(previous)
print(len(accumulated), accumulated[-12:])

for operation in (lambda: wide.split(""), lambda: wide.join(["a", 1]), lambda: b"a".find(256), lambda: wide["b"]):
    try:
        operation()
    except (TypeError, ValueError) as error:
        print(type(error).__name__, error)
