//! For each protocol, a hot site with stable types never calls the generic path, and its guards stop failing.

use crate::run_with_jit;
use crate::snapshots::{assert_counts, build_optimized_ir};
use indoc::indoc;

/// Asserts that `f(5)`, defined by `source`, prints as `expected` and runs without generic calls or recurring exits.
#[track_caller]
fn assert_stays_on_fast_path(source: &str, expected: &str) {
    let [short_run, result] = [1, 3]
        .map(|round_count| run_with_jit(&format!("{source}\n{}print(f(5))", "warm_up(f, 5)\n".repeat(round_count))));
    assert_eq!(result.stdout.trim_end(), expected);
    assert!(result.stderr.contains("== f "), "f was not compiled");
    assert_eq!(result.get_counter("generic_calls"), 0, "\n{}", result.stderr);
    // The interpreter does not count generic calls, so side exits must not recur either.
    assert_eq!(result.get_counter("exits"), short_run.get_counter("exits"), "\n{}", result.stderr);
}

#[test]
fn a_megamorphic_site_increments_generic_calls() {
    let source = indoc! {"
        def f(p): return -p
        for _ in range(60): warm_up(f, type('C', (), {'__neg__': lambda self: 0})())
    "};
    assert!(run_with_jit(source).get_counter("generic_calls") > 3000);
}

#[test]
fn instance_checks_stay_on_the_fast_path() {
    let source = indoc! {"
        from collections.abc import Sized
        class Meta(type):
            def __instancecheck__(cls, value): return value > 3
        class Large(metaclass=Meta): pass
        def f(n): return isinstance(n, (str, (float, int))), isinstance(n, Large), isinstance(n, Sized)
    "};
    assert_stays_on_fast_path(source, "(True, True, False)");
}

#[test]
fn issubclass_is_called_directly_with_folded_arguments() {
    // `issubclass` is inlined only for a Python `__subclasscheck__`, and `generic_calls` never counts it. Each call is a
    // direct native call, and only its arguments, `type(n)` and `float | str`, are folded.
    let source = "def f(n): return issubclass(type(n), (str, int)), issubclass(bool, float | str)\nwarm_up(f, 5)";
    let ir = build_optimized_ir(source);
    assert_counts(&ir, &[("Call ", 2), ("Call &issubclass", 2), ("GuardShape", 1)]);
    assert_eq!(run_with_jit(&format!("{source}\nprint(f(5), f(0.5))")).stdout, "(True, False) (False, False)\n");
}

#[test]
fn python_methods_of_conversions_and_deletion_are_inlined() {
    let source = indoc! {"
        class Meta(type):
            def __subclasscheck__(cls, derived): return True
        class Sample(metaclass=Meta):
            def __index__(self): return 2
            def __repr__(self): return 'repr'
            def __format__(self, spec): return spec
            def __pow__(self, exponent, modulus): return modulus
            def __delattr__(self, name): pass
        def f(x):
            del x.name
            delattr(x, 'name')
            return int(x), float(x), repr(x), format(x, 'a'), f'{x:b}', pow(x, 3, 4), issubclass(int, Sample)
        warm_up(f, Sample())
    "};
    // The only call is the fallback of `del` for other shapes.
    assert_counts(&build_optimized_ir(source), &[("Call ", 1), ("Call &run_helper", 1)]);
    let result = run_with_jit(&format!("{source}Sample.__format__ = lambda self, spec: 'new'\nprint(f(Sample()))"));
    assert_eq!(result.stdout, "(2, 2.0, 'repr', 'new', 'new', 4, True)\n");
}

#[test]
fn calls_stay_on_the_fast_path() {
    let source = indoc! {"
        class Scale:
            def __init__(self, factor=1): self.factor = factor
            def __call__(self, n, *, offset=0): return n * self.factor + offset
            def apply(self, *args, **kwargs): return self(*args, **kwargs)
        def f(n): return Scale(factor=2).apply(n, offset=1), Scale()(*(n,), **{'offset': n})
    "};
    assert_stays_on_fast_path(source, "(11, 10)");
}

#[test]
fn operators_stay_on_the_fast_path() {
    let source = indoc! {"
        class N:
            def __init__(self, n): self.n = n
            def __add__(self, other): return N(self.n + other) if isinstance(other, int) else NotImplemented
            def __neg__(self): return N(-self.n)
            def __lt__(self, other): return self.n < other
            def __bool__(self): return self.n != 0
            def __hash__(self): return self.n
        class Right:
            def __radd__(self, other): return other.n
        def f(n):
            a = N(n)
            a += 1
            return -a + Right(), 9 > a, not a, hash(a), [n] * 2 + [1], pow(n, 2, 7)
    "};
    assert_stays_on_fast_path(source, "(-6, True, False, 6, [5, 5, 1], 4)");
}

#[test]
fn coercions_stay_on_the_fast_path() {
    let source = indoc! {"
        class N:
            def __int__(self): return 7
            def __float__(self): return 0.5
            def __index__(self): return 1
        def f(n): return int(N()), float(N()), [n, 6][N()], (n, 6, 7)[N():99]
    "};
    assert_stays_on_fast_path(source, "(7, 0.5, 6, (6, 7))");
}

#[test]
fn sequences_stay_on_the_fast_path() {
    let source = indoc! {"
        class Row:
            def __init__(self, items): self.items = items
            def __len__(self): return len(self.items)
            def __getitem__(self, index): return self.items[index]
            def __setitem__(self, index, value): self.items[index] = value
            def __delitem__(self, index): del self.items[index]
            def __contains__(self, value): return value in self.items
        def f(n):
            row = Row([1, 2, 3])
            row[0] = n
            del row[1]
            return len(row), row[-1], n in row, row.items.count(n), row.items.index(3)
    "};
    assert_stays_on_fast_path(source, "(2, 3, True, 1, 1)");
}

#[test]
fn mappings_stay_on_the_fast_path() {
    let source = indoc! {"
        class DoublingDict(dict):
            def __missing__(self, key): return key * 2
        doubling_dict, table = DoublingDict(), {'a': 1}
        def f(n):
            table[n] = n
            total = 0
            for _, value in table.items(): total += value
            return doubling_dict[n], table.get('b', 0), n in table.keys(), total
    "};
    assert_stays_on_fast_path(source, "(10, 0, True, 6)");
}

#[test]
fn iterators_stay_on_the_fast_path() {
    let source = indoc! {"
        class Countdown:
            def __init__(self, n): self.n = n
            def __iter__(self): return self
            def __next__(self):
                if not self.n: raise StopIteration
                self.n -= 1
                return self.n
        def yield_each(items):
            for item in items: yield item
        def delegate(items): yield from yield_each(items)
        def double_sent_value():
            yield (yield) * 2
        def f(n):
            generator = double_sent_value()
            next(generator)
            return sum(delegate(Countdown(n))), generator.send(n)
    "};
    assert_stays_on_fast_path(source, "(10, 10)");
}

#[test]
fn buffers_stay_on_the_fast_path() {
    let source = indoc! {"
        class Packet:
            def __buffer__(self, flags): return memoryview(b'abcdefgh')
        data = bytearray(32)
        words = memoryview(data).cast('H')
        def f(n):
            words[n] = 0x0101
            return words[n], data[2 * n], words[1::2][2], memoryview(Packet())[n]
    "};
    assert_stays_on_fast_path(source, "(257, 1, 257, 102)");
}

#[test]
fn unions_stay_on_the_fast_path() {
    let source = indoc! {"
        class A: pass
        class B(A): pass
        Number = int | float
        def f(n): return isinstance(n, Number), isinstance(B(), str | A | None), isinstance(None, Number | A)
    "};
    assert_stays_on_fast_path(source, "(True, True, False)");
}

#[test]
fn failed_lookups_are_caught_without_side_exits() {
    let source = indoc! {"
        def f(n):
            miss_count = 0
            try: {'a': 1}['b']
            except KeyError: miss_count += 1
            try: 'abc'[n]
            except (TypeError, IndexError): miss_count += 1
            try: n.absent
            except AttributeError: miss_count += 1
            try: next(iter(()))
            except StopIteration: miss_count += 1
            return miss_count
    "};
    assert_stays_on_fast_path(source, "4");
    assert_eq!(run_with_jit(&format!("{source}warm_up(f, 5)")).get_counter("exits"), 0);
}
