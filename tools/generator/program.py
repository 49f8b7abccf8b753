"""Generates a program from a seed."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

from . import grammar

PRELUDE = Path(__file__).with_name("prelude.py").read_text(encoding="utf-8").split("\n", 2)[2]
STEP_COUNT = 32
# Call counts: enough at step 3 to trigger tier-up, and enough at the other steps to trigger recompilation.
WARM_UP_CALLS = 24
CALLS_PER_STEP = 3
MODULI = ["1009", "65536", "4294967311", "4611686018427387904", "18446744073709551629"]
LOCALS = "c = 1; y = 0.25; q = Vec(b, x); s = [a, b, 2]; t = 'k'; v = None"


@dataclass(frozen=True)
class StatementContext:
    """The enclosing function kind and nesting depth of a statement."""

    is_generator: bool
    depth: int = 0
    loop_depth: int = 0
    can_break: bool = False


@dataclass(frozen=True)
class Argument:
    typical: str
    atypical: str
    atypical_steps: tuple[int, ...]

    def get_source(self, step: int) -> str:
        return self.atypical if step in self.atypical_steps else self.typical

    def get_conditional_source(self) -> str:
        if not self.atypical_steps:
            return self.typical
        return f"({self.atypical} if STEP in {self.atypical_steps} else {self.typical})"


def indent_lines(lines: list[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]


class ProgramGenerator:
    """Generates one program from a random subset of the grammar, so that rare combinations occur often."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        fraction = self.rng.choice([0.05, 0.1, 0.2, 0.5])
        self.expressions = {kind: self.sample_templates(table, fraction) for kind, table in grammar.EXPRESSIONS.items()}
        self.statements = self.sample_templates(grammar.STATEMENTS, fraction) + ["@i = %$i", "for @i in $g:⏎,,,"]
        self.helpers: dict[str, list[str]] = {"i": [], "g": []}
        # If set, functions tier up in a loop within one call, so that compiled code is entered by OSR.
        self.uses_osr = self.rng.random() < 0.4
        self.remaining_calls = 0
        self.name_count = 0

    def sample_templates(self, table: list[str], fraction: float) -> list[str]:
        return self.rng.sample(table, max(2, round(len(table) * fraction)))

    def generate_expression(self, kind: str, depth: int) -> str:
        if kind == "!":
            return self.expand_template(self.rng.choice(grammar.EVENTS), 0)
        if self.helpers.get(kind) and self.remaining_calls and depth > 0 and self.rng.random() < 0.2:
            self.remaining_calls -= 1
            return self.expand_template(self.rng.choice(self.helpers[kind]) + "($i, $i, $f, $o)", 0)
        if kind in self.expressions and depth > 0 and self.rng.random() < 0.8:
            return self.expand_template(self.rng.choice(self.expressions[kind]), depth - 1)
        if kind in grammar.VARIABLES and self.rng.random() < 0.65:
            return self.rng.choice(grammar.VARIABLES[kind])
        return self.expand_template(self.rng.choice(grammar.LEAVES[kind]), 0)

    def expand_template(self, template: str, depth: int) -> str:
        def expand_placeholder(placeholder: re.Match[str]) -> str:
            needs_modulus, sigil, kind = placeholder.groups()
            if sigil == "@":
                return self.rng.choice(grammar.VARIABLES[kind])
            text = self.generate_expression(kind, depth)
            return f"({text} % {self.rng.choice(MODULI)})" if needs_modulus and re.search(r"\*|<<", text) else text

        return re.sub(r"(%?)([$@])([a-z!])", expand_placeholder, template)

    def generate_statement(self, context: StatementContext) -> list[str]:
        table = self.statements
        if self.rng.random() < (0.35 if context.is_generator else 0.1):
            table = grammar.GENERATOR_STATEMENTS if context.is_generator else grammar.FUNCTION_STATEMENTS
        elif context.can_break and self.rng.random() < 0.15:
            table = grammar.LOOP_STATEMENTS
        template = self.rng.choice(table)
        is_at_max_depth = context.depth >= 3
        is_at_max_loop_depth = context.loop_depth >= 2 or is_at_max_depth
        if (is_at_max_depth and "..." in template) or (is_at_max_loop_depth and ",,," in template):
            return self.generate_statement(context)
        self.name_count += 1
        inner_context = replace(context, depth=context.depth + 1)
        lines: list[str] = []
        opens_block = False
        for line in template.replace("#", str(self.name_count)).split("⏎"):
            if line.strip() == "...":
                # After a definition or a simple statement, the block continues at the template's indentation.
                is_nested = opens_block or any(previous.startswith(("try", "except")) for previous in lines)
                lines += indent_lines(self.generate_block(inner_context), int(is_nested) + line.startswith(" "))
            elif line == ",,,":
                lines += indent_lines(
                    self.generate_block(replace(inner_context, loop_depth=context.loop_depth + 1, can_break=True))
                )
            else:
                lines.append(self.generate_line(line))
            opens_block = line.endswith(":")
        return lines

    def generate_line(self, template: str) -> str:
        """Expands `template`, retrying while the result has `:=` in a context where it may be invalid."""
        while True:
            line = self.expand_template(template, self.rng.choice([1, 1, 2, 2, 3]))
            if ":=" not in line or ":=" in template or not re.search(r" for |lambda|f'|^def ", line):
                return line

    def generate_block(self, context: StatementContext, max_statements: int = 2) -> list[str]:
        return [line for _ in range(self.rng.randint(1, max_statements)) for line in self.generate_statement(context)]

    def generate_function(self, name: str, body: list[str], last_statement: str) -> list[str]:
        lines = ["global GLOBAL_INT, GLOBAL_OBJECT, ESCAPED", LOCALS, *body, self.generate_line(last_statement)]
        return [f"def {name}(a, b, x, p):", *indent_lines(lines), ""]

    def generate_argument(self, kind: str, typical: str) -> Argument:
        if self.rng.random() < 0.6:
            return Argument(typical, typical, ())
        step = int(self.generate_expression("n", 0))
        atypical_steps = self.rng.choice([range(step + 1, STEP_COUNT), range(step, step + 1), range(6, STEP_COUNT, 7)])
        return Argument(
            typical, self.expand_template(self.rng.choice(grammar.ATYPICAL_ARGUMENTS[kind]), 0), tuple(atypical_steps)
        )

    def perturb_arguments(self, arguments: list[str]) -> list[str]:
        """Replaces about half of `arguments`, for a single call: too rare to make the JIT widen its speculation."""
        table = self.rng.choice([grammar.BOUNDARY_ARGUMENTS, grammar.ATYPICAL_ARGUMENTS])
        return [
            self.expand_template(self.rng.choice(table[kind]), 0) if self.rng.random() < 0.5 else argument
            for kind, argument in zip("iifo", arguments, strict=True)
        ]

    def generate_driver(self, functions: list[str]) -> list[str]:
        """Calls each function at every step. An event runs between calls, or at a later `tick_event()` in one."""
        lines, events, calls = ["ARG = Vec(1, 2.0)"], [], {}
        for index in range(self.rng.randint(0, 5)):
            lines += [f"def event{index}():", "    " + self.generate_expression("!", 0)]
            action = self.rng.choice([f"call_repeatedly(1, event{index})", f"EVENT_TIMER[:] = $k, event{index}"])
            events.append((int(self.generate_expression("n", 0)), self.expand_template(action, 0)))
        for name in functions:
            typical = [("i", "STEP"), ("i", "3"), ("f", "STEP / 4"), ("o", self.rng.choice(["ARG", "Vec(STEP)"]))]
            calls[name] = [self.generate_argument(*pair) for pair in typical]
        warm_up_calls, calls_per_step = (2, 2) if self.uses_osr else (WARM_UP_CALLS, CALLS_PER_STEP)
        # A loop here is compiled too, with the functions inlined. That dominates run time, so it is rare.
        if self.rng.random() < 0.05:
            loop = [f"if STEP == {step}: {action}" for step, action in events]
            loop.append(f"for _ in range({warm_up_calls} if STEP == 3 else {calls_per_step}):")
            for name, arguments in calls.items():
                call = f"{name}({', '.join(argument.get_conditional_source() for argument in arguments)})"
                loop += indent_lines(
                    [f"try: print_state({call})", "except Exception as error: print_state(describe_error(error))"]
                )
            return [*lines, f"for STEP in range({STEP_COUNT}):", *indent_lines(loop)]
        for step in range(STEP_COUNT):
            lines += [f"STEP = {step}", *(action for event_step, action in events if event_step == step)]
            for name, arguments in calls.items():
                sources = [argument.get_source(step) for argument in arguments]
                call_count = warm_up_calls if step == 3 else calls_per_step
                lines.append(f"call_repeatedly({call_count}, {name}, {', '.join(sources)})")
                if step in (3, 4) or (step > 4 and self.rng.random() < 0.2):
                    lines.append(f"call_repeatedly(1, {name}, {', '.join(self.perturb_arguments(sources))})")
        return lines

    def generate_source(self) -> str:
        lines = []
        for index in range(self.rng.randint(0, 3)):
            kind = self.rng.choice("iig")
            last_statement = "yield %$i" if kind == "g" else "return %$i"
            self.remaining_calls = 2
            lines += self.generate_function(
                f"helper{index}",
                self.generate_block(StatementContext(kind == "g", depth=2, loop_depth=1)),
                last_statement,
            )
            self.helpers[kind].append(f"helper{index}")
        functions = [f"hot{index}" for index in range(3)]
        for name in functions:
            results = self.rng.sample("abcxypqstv", self.rng.randint(2, 8))
            self.remaining_calls = 2
            body = self.generate_block(
                StatementContext(is_generator=False, can_break=self.uses_osr), self.rng.choice([3, 3, 6])
            )
            if self.uses_osr:
                body = [f"for _ in range({2 * WARM_UP_CALLS} if STEP == 3 else 3):", *indent_lines(body)]
            lines += self.generate_function(name, body, f"return {', '.join(results)}")
        return "\n".join([PRELUDE, *lines, *self.generate_driver(functions), ""])


def generate_program(seed: int) -> str:
    return ProgramGenerator(seed).generate_source()
