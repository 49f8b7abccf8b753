"""Parses arithmetic with combinators built from operators and closures."""


class Parser:
    def __init__(self, function=None):
        self.function = function

    def __call__(self, text, position):
        return self.function(text, position)

    def __or__(self, other):
        return Parser(lambda text, position: self(text, position) or other(text, position))

    def __add__(self, other):
        def parse_sequence(text, position):
            if (first := self(text, position)) and (second := other(text, first[1])):
                return (first[0], second[0]), second[1]
            return None

        return Parser(parse_sequence)

    def __rshift__(self, convert):
        def parse_and_convert(text, position):
            result = self(text, position)
            return result and (convert(result[0]), result[1])

        return Parser(parse_and_convert)

    def __invert__(self):
        def parse_repeated(text, position):
            values = []
            while result := self(text, position):
                value, position = result
                values.append(value)
            return values, position

        return Parser(parse_repeated)


def match_one_of(characters):
    return Parser(
        lambda text, position: (
            (text[position], position + 1) if position < len(text) and text[position] in characters else None
        )
    )


def fold_operations(parsed):
    total, rest = parsed
    for operator, value in rest:
        total = (total + value if operator == "+" else total - value if operator == "-" else total * value) % 9973
    return total


expression = Parser()
digit = match_one_of("0123456789") >> (lambda character: ord(character) - 48)
atom = digit | ((match_one_of("(") + expression + match_one_of(")")) >> (lambda parsed: parsed[0][1]))
term = (atom + ~(match_one_of("*") + atom)) >> fold_operations
expression.function = (term + ~(match_one_of("+-") + term)) >> fold_operations


def generate_source(depth, seed):
    if depth == 0:
        return str(seed % 10)
    return f"({generate_source(depth - 1, seed * 7 + 1)}{'+-*'[seed % 3]}{generate_source(depth - 1, seed * 5 + 2)})"


def run():
    texts = [generate_source(7, seed) for seed in range(10)]
    return sum(expression(text, 0)[0] for _ in range(16) for text in texts)


print(run())
