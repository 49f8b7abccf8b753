"""Simulates planetary orbits with overloaded operators. The JIT inlines them and eliminates their temporaries."""

import time
from math import sqrt


class Vector:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        if not isinstance(factor, int | float):
            return NotImplemented
        return Vector(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __abs__(self):
        return sqrt(self.x * self.x + self.y * self.y)


def orbit(radius, step_count, time_step=0.0001):
    position, velocity = Vector(radius, 0.0), Vector(0.0, 1 / sqrt(radius))
    for _ in range(step_count):
        distance = abs(position)
        velocity += -time_step / (distance * distance * distance) * position
        position += velocity * time_step
    return position


start_time = time.perf_counter()
for name, radius in [("Mercury", 0.39), ("Venus", 0.72), ("Earth", 1.0), ("Mars", 1.52)]:
    final_position = orbit(radius, 1_000_000)
    print(f"{name:8} ends at ({final_position.x:6.3f}, {final_position.y:6.3f})")
print(f"4,000,000 steps in {time.perf_counter() - start_time:.2f} s")
