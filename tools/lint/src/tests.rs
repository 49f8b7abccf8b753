use crate::types::SourceFile;

fn count_violations(source: &str) -> usize {
    let declarations = "struct Name(Gc<Str>); enum Key { Text(Name), Next(&'static Key) } #[py_class] struct Str {}";
    let parse = |(path, text): (&str, &str)| SourceFile::parse(path.as_ref(), text).unwrap();
    crate::check_files(&[("runtime/lib.rs", declarations), ("modules/lib.rs", source)].map(parse)).len()
}

#[test]
fn containers_of_references_are_rejected() {
    for source in [
        "fn get_items() -> Vec<Value> {}",
        "struct State { items: Box<[Value]> }",
        "type Table = FxHashMap<u32, Option<Gc<Str>>>;",
        "static KEYS: Global<RefCell<VecDeque<(u8, Key)>>> = Global::new();",
        "fn collect_items() { items.collect::<Vec<&'static Str>>(); }",
        "fn create_items() { let items = SmallVec::<Name, 4>::new(); }",
        "#[derive(Trace)] struct State { #[untraced(unsafe = \"\")] items: Vec<Value> }",
        "#[heap_object(custom_trace)] struct State { items: Vec<Value> }",
    ] {
        assert_eq!(count_violations(source), 1, "{source}");
    }
}

#[test]
fn traced_and_reference_free_containers_are_accepted() {
    for source in [
        "#[py_class(name = \"state\")] struct State { items: Vec<Value> }",
        "#[derive(Clone, Trace)] enum State { Items(Box<[Value]>) }",
        "struct State { items: TracedCell<Vec<Value>> }",
        "type Callbacks = (Vec<fn(Value) -> Value>, Box<dyn Fn(Value)>, Vec<&'static Root<Value>>);",
        "use cranelift_codegen::ir::{self, Value}; type Inputs = (Vec<Value>, Vec<ir::Value>);",
        "struct Key(u32); type Keys = Vec<Key>;",
    ] {
        assert_eq!(count_violations(source), 0, "{source}");
    }
}

#[test]
fn justification_applies_to_one_site() {
    let justified_field = "/// The items.\n// UNTRACED: weak.\nitems: Vec<Value>,\n";
    assert_eq!(count_violations(&format!("struct State {{\n{justified_field}}}")), 0);
    assert_eq!(count_violations(&format!("struct State {{\n{justified_field}keys: Vec<Value>\n}}")), 1);
    assert_eq!(count_violations("// UNTRACED: weak.\nfn get_items() -> Vec<Value> {\nVec::<Value>::new()\n}"), 1);
}

#[test]
fn justification_of_a_type_applies_to_its_containers() {
    assert_eq!(count_violations("// UNTRACED: weak.\nstruct Site(Value, Vec<Value>);\ntype Sites = Vec<Site>;"), 0);
}

#[test]
fn unused_justification_is_rejected() {
    assert_eq!(count_violations("// UNTRACED: weak.\ntype Addresses = Vec<usize>;"), 1);
}
