"""Double dispatch: the classes of two shapes select the overlap test."""


class Circle:
    __slots__ = ("radius", "x", "y")

    def __init__(self, x, y, size):
        self.x, self.y, self.radius = x, y, size

    def overlaps(self, other):
        return other.overlaps_circle(self)

    def overlaps_circle(self, other):
        dx, dy, max_distance = self.x - other.x, self.y - other.y, self.radius + other.radius
        return dx * dx + dy * dy < max_distance * max_distance

    def overlaps_box(self, box):
        return box.overlaps_circle(self)

    def __contains__(self, point):
        return (point.x - self.x) ** 2 + (point.y - self.y) ** 2 < self.radius**2


class Box:
    __slots__ = ("half_size", "x", "y")

    def __init__(self, x, y, size):
        self.x, self.y, self.half_size = x, y, size

    def overlaps(self, other):
        return other.overlaps_box(self)

    def overlaps_circle(self, circle):
        return Point(*self.find_nearest_point(circle)) in circle

    def overlaps_box(self, other):
        max_distance = self.half_size + other.half_size
        return abs(self.x - other.x) < max_distance and abs(self.y - other.y) < max_distance

    def find_nearest_point(self, target):
        half_size = self.half_size
        return min(max(target.x, self.x - half_size), self.x + half_size), min(
            max(target.y, self.y - half_size), self.y + half_size
        )

    def __contains__(self, point):
        return abs(point.x - self.x) < self.half_size and abs(point.y - self.y) < self.half_size


class Point:
    __slots__ = ("x", "y")

    def __init__(self, x, y, size=0.0):
        self.x, self.y = x, y

    def overlaps(self, other):
        return not isinstance(other, Point) and self in other

    def overlaps_circle(self, other):
        return self in other

    overlaps_box = overlaps_circle


def run():
    shapes = [(Circle, Box, Point)[n * n % 5 % 3](n * 7.3 % 100, n * 3.7 % 100, 1.0 + n % 6) for n in range(1300)]
    return sum(first.overlaps(second) for index, first in enumerate(shapes) for second in shapes[:index])


print(run())
