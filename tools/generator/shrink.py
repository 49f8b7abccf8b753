"""Reduces a failing program to a minimal one that still fails."""

import ast
import time
from collections.abc import Callable, Iterator


def iter_blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(node, field, None)
        if isinstance(block, list) and block:
            yield block
    for child in [*getattr(node, "handlers", []), *getattr(node, "cases", [])]:
        yield child.body


def collect_used_names(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
    return names


def get_defined_name(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            return alias.name
    return None


class Shrinker:
    """Mutates `tree` in place, and reverts each edit after which the program no longer fails."""

    def __init__(self, source: str, is_failing: Callable[[str], bool], timeout: float) -> None:
        self.tree = ast.parse(source)
        self.smallest_source = source
        self.is_failing = is_failing
        self.deadline = time.monotonic() + timeout

    def test_candidate(self) -> bool:
        if time.monotonic() > self.deadline:
            return False
        source = ast.unparse(self.tree) + "\n"
        if source == self.smallest_source or not self.is_failing(source):
            return False
        self.smallest_source = source
        return True

    def try_replace_block(self, block: list[ast.stmt], statements: list[ast.stmt]) -> bool:
        previous = block[:]
        block[:] = statements or [ast.Pass()]
        if self.test_candidate():
            return True
        block[:] = previous
        return False

    def remove_unused_definitions(self) -> None:
        while True:
            used = {None, *collect_used_names(self.tree)}
            retained = [statement for statement in self.tree.body if get_defined_name(statement) in used]
            if len(retained) == len(self.tree.body) or not self.try_replace_block(self.tree.body, retained):
                return

    def shrink_block(self, block: list[ast.stmt]) -> None:
        size = max(1, len(block) // 2)
        while size:
            for start in reversed(range(0, len(block), size)):
                self.try_replace_block(block, block[:start] + block[start + size :])
            size //= 2
        for index in reversed(range(len(block))):
            if not isinstance(block[index], ast.FunctionDef | ast.ClassDef):
                any(
                    self.try_replace_block(block, block[:index] + inner + block[index + 1 :])
                    for inner in iter_blocks(block[index])
                )
        for statement in block[::-1]:
            for inner in iter_blocks(statement):
                self.shrink_block(inner)

    def shrink_expressions(self, parent: ast.AST) -> None:
        """Replaces each expression with one of its operands or with a constant."""
        for field, value in ast.iter_fields(parent):
            children = value if isinstance(value, list) else [value]
            for index, child in enumerate(children):
                is_target = not isinstance(getattr(child, "ctx", ast.Load()), ast.Load) or field == "func"
                if isinstance(child, ast.expr) and not is_target and not isinstance(child, ast.Name | ast.Constant):
                    operands = [node for node in ast.iter_child_nodes(child) if isinstance(node, ast.expr)]
                    for replacement in [ast.Constant(1), *operands[isinstance(child, ast.Call) :], child]:
                        children[index] = replacement
                        setattr(parent, field, children if isinstance(value, list) else replacement)
                        if replacement is child or self.test_candidate():
                            break
                if isinstance(children[index], ast.AST) and not isinstance(child, ast.JoinedStr | ast.pattern):
                    self.shrink_expressions(children[index])

    def shrink_to_fixed_point(self) -> str:
        previous = None
        while previous != self.smallest_source:
            previous = self.smallest_source
            # Iterate in reverse: shrinking a later statement leaves earlier definitions unused, and those are
            # removed together in a single run.
            for statement in self.tree.body[::-1]:
                if statement in self.tree.body:
                    for block in iter_blocks(statement):
                        self.shrink_block(block)
                    if not isinstance(statement, ast.ClassDef):
                        self.shrink_expressions(statement)
                    self.remove_unused_definitions()
            self.shrink_block(self.tree.body)
        return self.smallest_source


def shrink_program(source: str, is_failing: Callable[[str], bool], timeout: float) -> str:
    return Shrinker(source, is_failing, timeout).shrink_to_fixed_point()
