"""Parsing to ASTs and tokens, compiling ASTs, and reporting syntax errors."""

import ast
import codeop
import io
import tokenize

SOURCE = """
@staticmethod
def f[T](a, /, b=-1, *c, d: T = 2**70):  # type: (...) -> str
    match a:
        case [1, *rest] | {"k": rest} if rest:
            return f"{b=:>{3}} {rest!r}\\ud800"
    if b: pass
    elif d: return sum(x for x in c)
"""
tree = ast.parse(SOURCE, type_comments=True)
print(ascii(ast.unparse(tree)))
print([(node.lineno, node.col_offset) for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.GeneratorExp)])


class Doubler(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.Constant(node.value * 2) if node.value == 3 else node


namespace = {}
exec(compile(ast.fix_missing_locations(Doubler().visit(tree)), "<tree>", "exec"), namespace)
print(ascii(namespace["f"]([1, 2])), namespace["f"](0, 0, 4, 5), namespace["f"].__func__.__code__.co_firstlineno)
print(ast.Name("x"), ast.parse("(int, *str) -> None", mode="func_type"))

for root in ast.Name("x", ast.Store()), ast.Constant([]), ast.BoolOp(ast.And(), []), ast.Pass():
    try:
        compile(ast.fix_missing_locations(ast.Expression(root)), "<tree>", "eval")
    except (TypeError, ValueError) as error:
        print(repr(error))

for token in tokenize.generate_tokens(io.StringIO("if é:  # why\n\tf'{{{a:{b}}' (\n0x_f)").readline):
    print(tokenize.tok_name[token.exact_type], ascii(token.string), token.start, token.end)

for source in "if x = 3: pass", "f(a b)", "{1: 2, 3}", "import a from b", "x = (1,\n2]", "1__0", "f'{}'", "'é' = 'a":
    try:
        compile(source, "<source>", "exec")
    except SyntaxError as error:
        print(error.msg, error.lineno, error.offset)

print([codeop.compile_command(source) is None for source in ("if x:", "if x:\n  y", "if x:\n  y\n", "(1,", "'''", "1")])
