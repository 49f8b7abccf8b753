"""Filters built from overloaded comparisons on column objects, and run over rows."""

import operator


class Expression:
    def __lt__(self, other):
        return BinaryOperation(operator.lt, self, other)

    def __ge__(self, other):
        return BinaryOperation(operator.ge, self, other)

    def __mul__(self, other):
        return BinaryOperation(operator.mul, self, other)

    def __mod__(self, other):
        return BinaryOperation(operator.mod, self, other)

    def __and__(self, other):
        return Conjunction(self, other)

    def __invert__(self):
        return BinaryOperation(lambda value, _: not value, self, None)


class Constant(Expression):
    def __init__(self, value):
        self.value = value

    def __call__(self, row):
        return self.value


class Column(Expression):
    def __init__(self, name):
        self.name = name

    def __call__(self, row):
        return getattr(row, self.name)


class BinaryOperation(Expression):
    def __init__(self, function, left, right):
        self.function, self.left = function, left
        self.right = right if isinstance(right, Expression) else Constant(right)

    def __call__(self, row):
        return self.function(self.left(row), self.right(row))


class Conjunction(Expression):
    def __init__(self, *operands):
        self.operands = operands

    def __call__(self, row):
        return all(operand(row) for operand in self.operands)


class Table:
    def __getattr__(self, name):
        return Column(name)


class Order:
    def __init__(self, number):
        self.number, self.count, self.price = number, number * 7 % 12, number * 13 % 200 / 4


def run():
    orders, table = [Order(number) for number in range(2000)], Table()
    match_count = 0
    for limit in range(40):
        predicate = (table.count * table.price >= limit * 5) & ~(table.number % 3 < 1) & (table.price < 45)
        match_count += sum(1 for order in orders if predicate(order))
    return match_count


print(run())
