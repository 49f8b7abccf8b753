"""Quantities whose dimensions propagate through overloaded arithmetic."""

from typing import NamedTuple


class Dimension(NamedTuple):
    length: int = 0
    mass: int = 0
    time: int = 0

    def combine_with(self, other, sign):
        return Dimension(*(left + sign * right for left, right in zip(self, other)))  # noqa: B905


class Quantity:
    def __init__(self, amount, dimension):
        self.amount, self.dimension = amount, dimension

    def __add__(self, other):
        if self.dimension != other.dimension:
            raise TypeError("the dimensions differ")
        return Quantity(self.amount + other.amount, self.dimension)

    def __neg__(self):
        return Quantity(-self.amount, self.dimension)

    def __mul__(self, other):
        if isinstance(other, int | float):
            return Quantity(self.amount * other, self.dimension)
        return Quantity(self.amount * other.amount, self.dimension.combine_with(other.dimension, 1))

    __rmul__ = __mul__

    def __truediv__(self, other):
        return Quantity(self.amount / other.amount, self.dimension.combine_with(other.dimension, -1))

    def __float__(self):
        return float(self.amount)


METRE, KILOGRAM, SECOND = (Quantity(1, Dimension(**{name: 1})) for name in Dimension._fields)


def run():
    mass, stiffness, drag = 2 * KILOGRAM, 9 * KILOGRAM / SECOND / SECOND, 0.01 * KILOGRAM / SECOND
    position, velocity, time_step = 1.5 * METRE, 0.0 * METRE / SECOND, 0.001 * SECOND
    for _ in range(20000):
        force = -(stiffness * position + drag * velocity)
        velocity += force / mass * time_step
        position += velocity * time_step
    return round(float(position), 9), position.dimension


print(run())
