"""ASCII control codes, and character classes that do not depend on the locale.

Each function's parameter `c` is an integer code or a string of length 1.
"""

NUL, SOH, STX, ETX, EOT, ENQ, ACK, BEL = range(0x00, 0x08)
BS, HT, LF, VT, FF, CR, SO, SI = range(0x08, 0x10)
DLE, DC1, DC2, DC3, DC4, NAK, SYN, ETB = range(0x10, 0x18)
CAN, EM, SUB, ESC, FS, GS, RS, US = range(0x18, 0x20)
SP = 0x20
DEL = 0x7F
TAB = HT
NL = LF

# The mnemonics of `NUL` through `SP`, indexed by code.
controlnames = (
    "NUL SOH STX ETX EOT ENQ ACK BEL BS HT LF VT FF CR SO SI "
    "DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC FS GS RS US SP"
).split()

_META_BIT = 0x80


def _get_code(c: int | str) -> int:
    return ord(c) if isinstance(c, str) else c


def _is_in_range(c: int | str, first: str, last: str) -> bool:
    return ord(first) <= _get_code(c) <= ord(last)


def _convert_code(code: int, original: int | str) -> int | str:
    """Return `code` as a string if `original` is a string, and as an integer otherwise."""
    return chr(code) if isinstance(original, str) else code


def isascii(c: int | str) -> bool:
    """Return whether `c` is in the range 0 to 127."""
    return _is_in_range(c, "\x00", "\x7f")


def ismeta(c: int | str) -> bool:
    """Return whether `c` is 128 or greater."""
    return _get_code(c) >= _META_BIT


def isctrl(c: int | str) -> bool:
    """Return whether `c` is in the range 0 to 31."""
    return _is_in_range(c, "\x00", "\x1f")


def iscntrl(c: int | str) -> bool:
    """Return whether `c` is in the range 0 to 31, or is `DEL`."""
    return isctrl(c) or _get_code(c) == DEL


def isblank(c: int | str) -> bool:
    """Return whether `c` is a space or a horizontal tab."""
    return _get_code(c) in (SP, HT)


def isspace(c: int | str) -> bool:
    """Return whether `c` is a space, or one of `HT`, `LF`, `VT`, `FF` and `CR`."""
    return _get_code(c) == SP or _is_in_range(c, "\t", "\r")


def isupper(c: int | str) -> bool:
    """Return whether `c` is an uppercase ASCII letter."""
    return _is_in_range(c, "A", "Z")


def islower(c: int | str) -> bool:
    """Return whether `c` is a lowercase ASCII letter."""
    return _is_in_range(c, "a", "z")


def isalpha(c: int | str) -> bool:
    """Return whether `c` is an ASCII letter."""
    return islower(c) or isupper(c)


def isdigit(c: int | str) -> bool:
    """Return whether `c` is an ASCII decimal digit."""
    return _is_in_range(c, "0", "9")


def isxdigit(c: int | str) -> bool:
    """Return whether `c` is an ASCII hexadecimal digit, in either case."""
    return isdigit(c) or _is_in_range(c, "a", "f") or _is_in_range(c, "A", "F")


def isalnum(c: int | str) -> bool:
    """Return whether `c` is an ASCII letter or decimal digit."""
    return isdigit(c) or isalpha(c)


def isprint(c: int | str) -> bool:
    """Return whether `c` is a printable ASCII character, including the space."""
    return _is_in_range(c, " ", "~")


def isgraph(c: int | str) -> bool:
    """Return whether `c` is a printable ASCII character other than the space."""
    return _is_in_range(c, "!", "~")


def ispunct(c: int | str) -> bool:
    """Return whether `c` is a printable ASCII character other than a letter, a digit or the space."""
    return isgraph(c) and not isalnum(c)


def ascii(c: int | str) -> int | str:
    """Return the low 7 bits of `c`. The result has the type of `c`."""
    return _convert_code(_get_code(c) & 0x7F, c)


def ctrl(c: int | str) -> int | str:
    """Return the low 5 bits of `c`, which are its control character. The result has the type of `c`."""
    return _convert_code(_get_code(c) & 0x1F, c)


def alt(c: int | str) -> int | str:
    """Return `c` with bit 7 set. The result has the type of `c`."""
    return _convert_code(_get_code(c) | _META_BIT, c)


def unctrl(c: int | str) -> str:
    """Return `c` in printable form: caret notation for a control character, and the prefix `!` if bit 7 is set."""
    code = _get_code(c)
    if code == DEL:
        return "^?"
    prefix = "!" if code & _META_BIT else ""
    low_bits = code & 0x7F
    return prefix + (chr(low_bits) if isprint(low_bits) else f"^{chr((low_bits | 0x20) + 0x20)}")
