//! Megamorphic sites and constant dict keys use data inline caches instead of generic calls.

use crate::run_with_jit;
use crate::snapshots::{assert_counts, build_optimized_ir};
use indoc::indoc;
use insta::assert_snapshot;

#[test]
fn an_inherited_method_is_inlined_for_any_number_of_subclasses() {
    let source = indoc! {"
        class Node:
            def __init__(self): self.value = 1
            def get_value(self): return self.value
        def f(node): return node.get_value()
        nodes = [type('Subclass', (Node,), {})() for _ in range(40)]
        print(sum(map(f, nodes * 200)))
    "};
    let ir = build_optimized_ir(source);
    assert_counts(&ir, &[("ProbePlanCache(Method)", 1), ("ProbePlanCache(Attribute)", 1), ("Call ", 0)]);
    assert_eq!(run_with_jit(source).stdout, "8000\n");
    assert_snapshot!(ir);
}

#[test]
fn a_megamorphic_site_keeps_its_dominant_case() {
    let ir = build_optimized_ir(indoc! {"
        def create_node(index): return type('Node', (), {'size': property(lambda self: 7)})()
        def f(node): return node.size
        common, *rare = map(create_node, range(12))
        list(map(f, rare[:1] + [common] * 100 + rare))
        warm_up(f, common)
    "});
    assert_counts(&ir, &[("Switch", 1), ("&get_attr", 1)]);
}

#[test]
fn an_instance_dict_is_accessed_at_a_hinted_position() {
    let ir = build_optimized_ir(indoc! {"
        class Model:
            def __init__(self, **fields): self.__dict__.update(fields)
        def f(model): model.count += 1
        warm_up(f, Model(count=0))
    "});
    assert_counts(&ir, &[("LoadDictEntry", 1), ("StoreDictEntry", 1), ("Call ", 0)]);
    assert_snapshot!(ir);
}
