"""math.gamma is exact wherever a float can represent the factorial."""

import math

print([number for number in range(1, 24) if math.gamma(number) != math.factorial(number - 1)])
