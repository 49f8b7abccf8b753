//! Tests that syntax errors and warnings match CPython's messages.

use gantry_compiler::{Mode, Options, SyntaxError, SyntaxErrorKind, compile};

fn expect_syntax_error(source: &str) -> SyntaxError {
    compile(source, Mode::Exec, &Options::default()).expect_err(source)
}

#[test]
fn error_messages_match_cpython() {
    for (source, expected_message) in [
        ("return", "'return' outside function"),
        ("break", "'break' outside loop"),
        ("def f(a, a): pass", "duplicate argument 'a' in function definition"),
        ("def f(): nonlocal x", "no binding for nonlocal 'x' found"),
        ("def f():\n x = 1\n global x", "name 'x' is assigned to before global declaration"),
        ("def f(): await x", "'await' outside async function"),
        ("def f(): [(yield) for x in y]", "'yield' inside list comprehension"),
        ("[x := 1 for x in y]", "assignment expression cannot rebind comprehension iteration variable 'x'"),
        ("match x:\n case y: pass\n case 1: pass", "name capture 'y' makes remaining patterns unreachable"),
        ("match x:\n case [a] | [b]: pass", "alternative patterns bind different names"),
        ("match x:\n case [a 0]: pass", "invalid syntax"),
        ("match x:\n case +1: pass", "invalid syntax"),
        ("match x:\n case 1 + +2j: pass", "invalid syntax"),
        ("lazy import a", "invalid syntax"),
        ("[*a for a in b]", "iterable unpacking cannot be used in comprehension"),
        ("{**a for a in b}", "dict unpacking cannot be used in dict comprehension"),
        ("lambda (a, b): 0", "Lambda expression parameters cannot be parenthesized"),
        ("lambda *a=1: 0", "var-positional argument cannot have default value"),
        ("f(a=1, a=2)", "keyword argument repeated: a"),
        ("f() = 1", "cannot assign to function call here. Maybe you meant '==' instead of '='?"),
        ("f'{a ? b}'", "f-string: expecting '=', or '!', or ':', or '}'"),
        ("f'{a'", "f-string: expecting '}'"),
        ("f'{a # b}'", "'{' was never closed"),
        ("f'{a)}'", "f-string: unmatched ')'"),
        ("f'{\"a}'", "unterminated string literal (detected at line 1)"),
        ("f'{\\a}'", "unexpected character after line continuation character"),
        ("f'{a:{}}'", "f-string: valid expression required before '}'"),
        ("f'{-lambda:a}'", "f-string: expecting a valid expression after '{'"),
        ("f'{a:{b:{c:{d}}}}'", "f-string: expressions nested too deeply"),
        ("f'{a:b\n}'", "f-string: newlines are not allowed in format specifiers for single quoted f-strings"),
        (
            "'C:\\Users'",
            "(unicode error) 'unicodeescape' codec can't decode bytes in position 2-3: truncated \\UXXXXXXXX escape",
        ),
        ("x = (1,", "'(' was never closed"),
        ("if x\n pass", "expected ':'"),
        ("if x:\npass", "expected an indented block after 'if' statement on line 1"),
        ("try:\n", "expected an indented block after 'try' statement on line 1"),
        ("x = 'a", "unterminated string literal (detected at line 1)"),
        ("print 'a'", "Missing parentheses in call to 'print'. Did you mean print(...)?"),
    ] {
        assert_eq!(expect_syntax_error(source).message, expected_message, "{source}");
    }
}

#[test]
fn indentation_errors_have_distinct_kinds() {
    assert_eq!(expect_syntax_error("x\n  y").kind, SyntaxErrorKind::Indentation);
    assert_eq!(expect_syntax_error("if x:\n        a\n\tb").kind, SyntaxErrorKind::Tab);
}

#[test]
fn syntax_newer_than_3_14_is_rejected() {
    expect_syntax_error("lazy import os");
    expect_syntax_error("[*x for x in y]");
}

#[test]
fn deep_nesting_reports_error_without_stack_overflow() {
    for prefix in ["-", "x+", "x.", "lambda:", "x if x else ", "not ", "(", "x**"] {
        expect_syntax_error(&format!("{}x", prefix.repeat(100_000)));
    }
}

#[test]
fn nesting_within_the_limit_compiles() {
    for prefix in ["-", "x+", "x().", "lambda:", "x if x else "] {
        compile(&format!("{}x", prefix.repeat(2_500)), Mode::Exec, &Options::default()).unwrap();
    }
}

#[test]
fn too_many_registers_is_an_error() {
    let names: String = (0..40_000).map(|index| format!("v{index}, ")).collect();
    expect_syntax_error(&format!("def f(): {names} = x"));
    expect_syntax_error(&format!("{names} = x"));
}

#[test]
fn identity_comparison_with_literal_reports_warning() {
    let warnings = compile("\nx is 1", Mode::Exec, &Options::default()).unwrap().warnings;
    assert_eq!(
        (&*warnings[0].message, warnings[0].position.line),
        ("\"is\" with 'int' literal. Did you mean \"==\"?", 2)
    );
}
