"""Source with many kinds of instruction, whose bytecode the fuzzers corrupt."""


class Point:
    __match_args__ = ("x",)

    def __init__(self, x: int, *rest: float, scale: int = 2) -> None:
        self.x = x * scale + len(rest)


def format_table(limit: int) -> str:
    def add_limit(n: int) -> int:
        return n + limit

    table = {add_limit(n): f"{n:03}é" for n in range(limit) if n % 2}
    try:
        match Point(*table, scale=3):
            case Point(x) if x > 2**70:
                return "large"
        return table[-1]
    except KeyError as error:
        return str([error, 1.5, b"x", *(n for n in table.values())])


RESULT = format_table(6)
