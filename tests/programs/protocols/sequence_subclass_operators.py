"""Where a builtin sequence's inherited operators rank among the numeric methods of both operands."""

import operator


def create_method(label, is_implemented):
    return lambda self, other: label if is_implemented else NotImplemented


def evaluate(operation, left, right):
    try:
        return repr(operation(left, right))
    except TypeError:
        return "TypeError"


class Other:
    __add__ = __mul__ = create_method("other forward", True)
    __radd__ = __rmul__ = create_method("other reflected", True)


class Count:
    def __index__(self):
        return 2


for base in list, tuple, bytearray:
    for name, operations in ("add", (operator.add, operator.iadd)), ("mul", (operator.mul, operator.imul)):
        for method in None, f"__{name}__", f"__r{name}__", f"__i{name}__":
            for is_implemented in True, False:
                subclass = type("Subclass", (base,), {method: create_method(method, is_implemented)} if method else {})
                results = []
                for operation in operations:
                    for create_operand in Other, Count, lambda: 2, lambda: base([2]):
                        results.append(evaluate(operation, subclass([1]), create_operand()))
                        results.append(evaluate(operation, create_operand(), subclass([1])))
                print(base.__name__, method, is_implemented, *results)
