"""isinstance and issubclass search nested tuples lazily and to a limited depth. An except clause rejects them."""

N = 3_000
SHARED = int
for _ in range(40):
    SHARED = (SHARED, SHARED)
DEEP = int
for _ in range(100_000):
    DEEP = (DEEP,)
ERRORS = (KeyError, IndexError)
VALUES = [1, "a", 2.5, None, b"", (), [], {}, set(), 1j, range(1), True]


def count_matches():
    counts = [0, 0, 0]
    for index in range(N):
        counts[0] += isinstance(index, SHARED) + issubclass(bool, SHARED)
        counts[1] += isinstance(VALUES[index % len(VALUES)], (str, ((), (float | None, int))))
        counts[2] += isinstance(index, (int, DEEP, "not a class"))
    return counts


def catch_nested(mapping):
    try:
        return mapping[0]
    except KeyError, ERRORS:
        return "caught"


def count_type_errors():
    error_count = 0
    for _ in range(N):
        try:
            catch_nested({})
        except TypeError:
            error_count += 1
    return error_count


print(count_matches(), count_type_errors())
