"""Each group is a pair of setup code and statements, one per line, with ⏎ for a newline inside a statement.

`n` is the input size. A statement does O(n) work: on one container of size `n`, or on `n` small containers.
"""

from . import containers, modules, numbers, protocols, text

GROUPS: dict[str, tuple[str, str]] = (
    text.GROUPS | numbers.GROUPS | containers.GROUPS | protocols.GROUPS | modules.GROUPS
)
