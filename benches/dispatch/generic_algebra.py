"""One matrix routine over two user-defined number types: residues and intervals."""


class Residue:
    MODULUS = 10007

    def __init__(self, value):
        self.value = value % self.MODULUS

    def __add__(self, other):
        return Residue(self.value + int(other))

    def __mul__(self, other):
        return Residue(self.value * int(other))

    __radd__ = __add__

    def __int__(self):
        return self.value


class Interval:
    def __init__(self, low, high=None):
        self.low, self.high = low, low + 0.001 if high is None else high

    def __add__(self, other):
        if isinstance(other, Interval):
            return Interval(self.low + other.low, self.high + other.high)
        return Interval(self.low + other, self.high + other)

    __radd__ = __add__

    def __mul__(self, other):
        return Interval(self.low * other.low, self.high * other.high)

    def __int__(self):
        return int(self.high)


class Matrix:
    def __init__(self, size, compute_entry):
        self.size = size
        self.cells = [compute_entry(row, column) for row in range(size) for column in range(size)]

    def __getitem__(self, position):
        row, column = position
        return self.cells[row * self.size + column]

    def __iter__(self):
        return iter(self.cells)

    def __matmul__(self, other):
        inner = range(self.size)
        return Matrix(self.size, lambda row, column: sum(self[row, k] * other[k, column] for k in inner))


def run():
    residues = Matrix(28, lambda row, column: Residue(row * 31 + column))
    intervals = Matrix(28, lambda row, column: Interval((row + column) % 5 / 30))
    totals = []
    for base in (residues, intervals):
        power = base
        for _ in range(6):
            power = power @ base
        totals.append(sum(int(cell) for cell in power))
    return totals


print(run())
