"""Memo tables and indexes keyed by tuples, classes, enum members and frozen dataclasses."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum


class Direction(Enum):
    NORTH = (0, 1)
    EAST = (1, 0)
    SOUTH = (0, -1)
    WEST = (-1, 0)


@dataclass(frozen=True)
class Cell:
    x: int
    y: int


TURNS = dict(zip(Direction, [*Direction][1:] + [Direction.NORTH], strict=True))
COSTS = {int: 1, str: 2, float: 3, tuple: 4}
VALUES = [1, "a", 2.0, (1,)]


def run():
    visits, colours, direction, x, y, total = defaultdict(int), {}, Direction.NORTH, 0, 0, 0
    for step in range(120_000):
        cell = Cell(x % 40, y % 40)
        colours[cell] = is_black = not colours.get(cell, False)
        direction = TURNS[direction] if is_black else TURNS[TURNS[TURNS[direction]]]
        dx, dy = direction.value
        x, y = x + dx, y + dy
        visits[x % 64, y % 64, direction] += 1
        total += COSTS[type(VALUES[step & 3])]
    return total + len(visits) + sum(colours.values())


print(run())
