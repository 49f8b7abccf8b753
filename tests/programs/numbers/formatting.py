"""Format specs, `str.format` and `%` applied to numbers and strings."""


def print_result(operation, *args):
    try:
        print(repr(operation(*args)))
    except (ArithmeticError, TypeError, ValueError, LookupError) as error:
        print(f"{type(error).__name__}: {error}")


for value, specs in [
    (1234567, [",", "#_x", "012,", "*^+12", "=+10", ".2e", "c", ".1d", ",x"]),
    (-(10**25), ["_", "#o", "g"]),
    (-0.00004, ["", ".3f", "z.3f", "#.0e", "10.2%", "g", "s"]),
    (1234.56789, [",.4_f", "015,.1f", ".3", "#.8g", "n", ".30f"]),
    (float("inf"), ["08,", "+F"]),
    (3 - 4j, ["", ">12", "+.1f", "010"]),
    ("h\xe9llo", ["\u2192^9", ".2", "07", "+"]),
]:
    for spec in specs:
        print_result(format, value, spec)
print([1e15, 1e16, 1e-4, 1e-5, 0.1 + 0.2, -0.0, 5e-324, 1.7976931348623157e308], f"{0.5:.0f} {1.5:.0f} {0.125:.2f}")
for template in ["{1[0]}{{{0.real:{1[1]}}}}", "{!r:>4}{!a}", "{}{0}", "{2}", "{name}", "{0!x}", "{0", "}"]:
    print_result(template.format, 7, ["\xe9", "03"])
for template, arguments in [
    ("%5s|%-5r|%.1s|%c%c|%%", ("a", "b", "cd", 233, "e")),
    ("%+05d|%#.4x|% i|%*.*f", (3, -255, 2.9, -8, 2, 0.125)),
    ("%(a)s %(b(c))03d", {"a": None, "b(c)": 5}),
    (b"%b %a %c %5.1f", (bytearray(b"x"), "\xe9", 65, 2.25)),
    (bytearray(b"%(k)s"), {b"k": memoryview(b"v")}),
    ("%d", "1"),
    ("%s %s", (1,)),
    ("", 1),
]:
    print_result(template.__mod__, arguments)
