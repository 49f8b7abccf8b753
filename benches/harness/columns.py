"""The columns of a result table."""

from dataclasses import dataclass

from .results import CPYTHON, GANTRY, INTERPRETER, PYPY, Metric, Row, get_median


@dataclass(frozen=True)
class ValueColumn:
    """The median `metric` of `python`, multiplied by `scale`."""

    heading: str
    metric: Metric
    decimal_count: int
    python: str = GANTRY
    scale: int = 1

    def get_pythons(self) -> list[str]:
        return [self.python]

    def compute_value(self, row: Row) -> float | None:
        value = get_median(row, self.python, self.metric)
        return None if value is None else value * self.scale


@dataclass(frozen=True)
class RatioColumn:
    """The median `metric` of `peer`, divided by that of `subject`."""

    peer: str
    metric: Metric
    subject: str = GANTRY
    decimal_count: int = 2

    @property
    def heading(self) -> str:
        prefix = "" if self.subject == GANTRY else f"{self.subject}: "
        return f"{prefix}{self.peer}, {self.metric}"

    def get_pythons(self) -> list[str]:
        return [self.subject, self.peer]

    def compute_value(self, row: Row) -> float | None:
        subject_value, peer_value = (get_median(row, python, self.metric) for python in self.get_pythons())
        return None if subject_value is None or peer_value is None else peer_value / subject_value


Column = ValueColumn | RatioColumn

_COMMON_COLUMNS: list[Column] = [
    ValueColumn("Seconds", "whole", decimal_count=2),
    ValueColumn("MB", "memory", decimal_count=0),
    RatioColumn(CPYTHON, "whole"),
    RatioColumn(CPYTHON, "memory"),
    RatioColumn(PYPY, "whole"),
]
ROUND_COLUMNS: list[Column] = [*_COMMON_COLUMNS, RatioColumn(PYPY, "warm"), RatioColumn(PYPY, "memory")]
WORKLOAD_COLUMNS: list[Column] = [
    *_COMMON_COLUMNS,
    RatioColumn(CPYTHON, "whole", subject=INTERPRETER),
    RatioColumn(CPYTHON, "memory", subject=INTERPRETER),
]
STARTUP_COLUMNS: list[Column] = [
    ValueColumn("Gantry, ms", "whole", decimal_count=1, scale=1000),
    ValueColumn("CPython, ms", "whole", decimal_count=1, python=CPYTHON, scale=1000),
    RatioColumn(CPYTHON, "whole"),
]
