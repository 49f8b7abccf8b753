"""A serializer made of `functools.singledispatch` functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import singledispatch


class Level(Enum):
    LOW = 1
    HIGH = 2


@dataclass
class Reading:
    sensor: str
    level: Level
    samples: list


@singledispatch
def write_value(value, output):
    output.append("null")


@write_value.register
def _(value: int | float, output):
    output.append(str(value))


@write_value.register
def _(value: str, output):
    output.append(value)


@write_value.register
def _(value: Enum, output):
    write_value(value.name, output)


@write_value.register
def _(value: Sequence, output):
    output.append("[")
    for item in value:
        write_value(item, output)
    output.append("]")


@write_value.register
def _(value: Mapping, output):
    for key, item in value.items():
        write_value(key, output)
        write_value(item, output)


@write_value.register
def _(value: Reading, output):
    write_value({"sensor": value.sensor, "level": value.level, "samples": value.samples}, output)


def run():
    readings = [Reading(f"s{number}", Level(number % 2 + 1), [number, None, (1, 2)]) for number in range(500)]
    sizes = []
    for _ in range(30):
        output = []
        write_value(readings, output)
        sizes.append(len(output))
    return sum(sizes), "".join(output[:12])


print(run())
