"""A name that was not in `builtins` at tier-up resolves there once it is added."""

import builtins

increment = 1


def sum_global(count):
    result = 0
    for _ in range(count):
        result += increment
    return result


print(sum_global(20000))
builtins.increment = 2
print(sum_global(20000))
del increment
print(sum_global(20000))
builtins.increment = 3
print(sum_global(20000))
del builtins.increment
try:
    sum_global(1)
except NameError as error:
    print(error)
