"""Box layout, measured through chains of cooperative mixins."""


class Box:
    def measure_width(self, max_width):
        return max_width

    def measure_height(self, max_width):
        return 0


class Text(Box):
    def __init__(self, character_count):
        self.character_count = character_count

    def measure_width(self, max_width):
        return min(self.character_count, super().measure_width(max_width))

    def measure_height(self, max_width):
        return -(-self.character_count // max(1, max_width))


class Column(Box):
    def __init__(self, *children):
        self.children = children

    def measure_width(self, max_width):
        return max(child.measure_width(max_width) for child in self.children)

    def measure_height(self, max_width):
        return super().measure_height(max_width) + sum(child.measure_height(max_width) for child in self.children)


class Padded:
    padding = 1

    def measure_width(self, max_width):
        return super().measure_width(max_width - 2 * self.padding) + 2 * self.padding

    def measure_height(self, max_width):
        return super().measure_height(max_width - 2 * self.padding) + 2 * self.padding


class Limited:
    @property
    def limit(self):
        return 48

    def measure_width(self, max_width):
        return super().measure_width(min(max_width, self.limit))

    def measure_height(self, max_width):
        return super().measure_height(min(max_width, self.limit))


class Label(Padded, Text):
    pass


class Quote(Limited, Padded, Text):
    padding = 3


class Card(Padded, Limited, Column):
    pass


def build_page(depth, seed):
    if depth == 0:
        return (Text, Label, Quote)[seed % 3](10 + seed * 7 % 90)
    return (Column, Card)[seed % 2](*(build_page(depth - 1, seed * 5 + index) for index in range(4)))


def run():
    root = build_page(4, 1)
    return sum(root.measure_width(max_width) * root.measure_height(max_width) for max_width in range(20, 420))


print(run())
