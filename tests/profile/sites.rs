//! Runs `--profile` on a program with one site of each kind that the profiler classifies.

use super::*;
use serde_json::json;

pub const PROGRAM_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/profile/site_kinds.py");
const SOURCE: &str = include_str!("site_kinds.py");

fn find_line_number(comment: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.ends_with(&format!("# {comment}"))).unwrap()
}

fn find_site<'a>(report: &'a Value, comment: &str, kind: &str) -> &'a Value {
    let mut sites = report["sites"].as_array().unwrap().iter();
    sites
        .find(|site| site["file"] == PROGRAM_PATH && site["line"] == find_line_number(comment) && site["kind"] == kind)
        .unwrap()
}

/// Asserts the types and reasons that `report` has for the sites marked in `SOURCE`, and returns those sites.
fn check_marked_sites(report: &Value) -> [&Value; 4] {
    let sites = [("megamorphic", "method"), ("reflected", "operator"), ("union", "isinstance"), ("changed", "method")];
    let [megamorphic, reflected, union, changed] = sites.map(|(comment, kind)| find_site(report, comment, kind));
    assert_eq!(megamorphic["state"], "megamorphic");
    assert_eq!(megamorphic["types"].as_array().unwrap().len(), 12);
    assert_eq!(megamorphic["callers"][0]["line"], find_line_number("caller"));

    let plan = "Dual.__add__ -> NotImplemented -> Offset.__radd__";
    assert_eq!(reflected["types"], json!([{ "operands": ["Dual", "Offset"], "share": 1.0, "plan": plan }]));
    assert_eq!(reflected["source"], "dual + offset");

    assert_eq!(union["types"][0]["operands"], json!(["int", "int | float"]));
    assert_eq!(union["types"][1]["operands"], json!(["str", "int | float"]));
    assert!((0.65..0.85).contains(&union["types"][0]["share"].as_f64().unwrap()), "{union}");

    assert_eq!(changed["state"], "deoptimized");
    assert_eq!(changed["reason"], format!("get changed at {PROGRAM_PATH}:{}", find_line_number("change")));
    [megamorphic, reflected, union, changed]
}

#[test]
fn interpreted_sites_have_exact_counts() {
    let report = get_json_report(&[PROGRAM_PATH]);
    for (site, count) in check_marked_sites(&report).into_iter().zip([60_000, 5000, 20_000, 5000]) {
        assert!(site["count"] == count && site["count_is_exact"] == true, "{site}");
    }
    assert_eq!(find_site(&report, "caller", "call")["count"], 5000);
}

#[test]
fn compiled_site_counts_are_marked_inexact() {
    let report = get_json_report(&["--jit", "--stress=wait", PROGRAM_PATH]);
    assert_eq!(check_marked_sites(&report)[0]["count_is_exact"], false);
}

#[test]
fn a_long_run_stops_counting_but_still_has_types() {
    let program = "def loop(items):\n for item in items * 100_000: item.real\nfor _ in range(30): loop([1, 2.0])";
    let report = get_json_report(&["-c", program]);
    let site =
        get_items(&report, "sites").iter().find(|site| site["kind"] == "attribute" && site["line"] == 2).unwrap();
    assert!(site["count_is_exact"] == false && get_number(site, "count") < 6e6, "{site}");
    assert_eq!((&site["state"], get_items(site, "types").len()), (&json!("polymorphic"), 2));
}
