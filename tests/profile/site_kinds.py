"""One site of each kind that the profiler must classify. `profile.rs` finds each by its trailing comment."""


def make_shape(size):
    class Shape:
        def get_area(self):
            return size

    Shape.__name__ = f"Shape{size}"
    return Shape()


class Dual:
    def __add__(self, other):
        return NotImplemented


class Offset:
    def __radd__(self, other):
        return 1


class Rate:
    def get(self):
        return 1


def sum_areas(shapes):
    total = 0
    for shape in shapes:
        total += shape.get_area()  # megamorphic
    return total


def add_offset(dual, offset):
    return dual + offset  # reflected


def count_numbers(items):
    number_count = 0
    for item in items:
        number_count += isinstance(item, int | float)  # union
    return number_count


def charge(rate):
    return rate.get()  # changed


def main():
    shapes = [make_shape(size) for size in range(12)]
    total = 0
    for step in range(5000):
        total += sum_areas(shapes)  # caller
        total += add_offset(Dual(), Offset()) + count_numbers([1, 2, 3, "<b>"]) + charge(Rate())
        if step == 4000:
            Rate.get = lambda self: 2  # change
    print(total)


main()
