//! A planted hot spot is reported first, with its true share of the time, and each hint appears where it applies.

use super::*;

/// Returns the report, after checking that its first finding is in `function` and has the planted share.
fn check_hot_spot(location: &str, function: &str) -> Value {
    let project = create_project();
    let arguments = ["--jit", "--profile=report.json", &get_program_path("hot_spots.py"), location];
    let output = run_in_project(&project, &arguments).assert_success().stdout;
    let times: Vec<f64> = output.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let report = read_json(&project, "report.json");
    let finding = &report["findings"][0];
    assert_eq!(finding["function"], function, "{:#}", report["findings"]);
    assert_within_a_quarter(get_number(finding, "share"), times[0] / times[1]);
    report
}

#[test]
fn a_hot_spot_in_a_thread_is_reported_first() {
    assert_eq!(get_items(&check_hot_spot("thread", "sum_remainders"), "processes").len(), 1);
}

#[test]
fn a_hot_spot_in_threads_shorter_than_a_tick_is_reported_first() {
    assert!(get_items(&check_hot_spot("short_threads", "sum_remainders"), "threads").len() < 10);
}

#[test]
fn a_hot_spot_in_a_forked_worker_is_reported_first() {
    assert_eq!(get_items(&check_hot_spot("fork", "sum_remainders"), "processes").len(), 2);
}

#[test]
fn a_hot_spot_in_a_spawned_worker_is_reported_first() {
    assert_eq!(check_hot_spot("spawn", "sum_remainders")["notes"], serde_json::json!([]));
}

#[test]
fn a_hot_spot_in_a_fork_server_worker_is_reported_first() {
    check_hot_spot("forkserver", "sum_remainders");
}

#[test]
fn a_hot_f_string_is_reported_first() {
    let report = check_hot_spot("f-string", "format_prices");
    assert_eq!(report["findings"][0]["kind"], "formatting");
    assert_eq!(report["sites"][0]["source"], r#"f"{price!r} {price:.40f} {price:,.30e}""#);
}

#[test]
fn a_hot_library_callee_is_charged_to_its_caller() {
    let report = check_hot_spot("library", "copy_settings");
    assert_eq!(report["findings"][0]["source"], "copy.deepcopy(SETTINGS)");
    assert_eq!(report["findings"][0]["kind"], "deep_copy");
    let (caller, callee) = (find_function(&report, "copy_settings"), find_function(&report, "deepcopy"));
    assert_eq!((&caller["origin"], &callee["origin"]), (&"user".into(), &"standard_library".into()));
    // `deepcopy` is recursive, and its total counts each sample once.
    assert_within_a_quarter(get_number(callee, "total_seconds"), get_number(caller, "charged_seconds"));
    let mut sites = get_items(&report, "sites").iter();
    assert!(sites.any(|site| site["function"] == "deepcopy" && site["source"] != ""), "library sites have no source");
}

#[test]
fn a_native_callee_and_its_callback_are_in_the_stack() {
    let program = "from cpu_clock import *\ndef get_key(n): return sum(range(2000))\n\
                   def main():\n while get_cpu_time() < 0.3: sorted(range(100), key=get_key)\nmain()";
    for mode in ["--stress-seed=1", "--jit"] {
        let report = get_json_report(&[mode, "-c", program]);
        for name in ["sorted", "get_key", "sum"] {
            assert!(get_number(find_function(&report, name), "total_seconds") > 0.15, "{name} with {mode}");
        }
    }
}

#[test]
fn compiled_code_is_attributed_through_inlined_frames() {
    let program = indoc::indoc! {"
        from cpu_clock import *
        def divide(x, y): return x // y // y // y // y
        def loop(y):
            total = 0
            for x in range(10**15, 10**15 + 10**6): total ^= divide(x, y)
        while get_cpu_time() < 0.3: loop(3)
    "};
    let report = get_json_report(&["--jit", "--stress=wait", "-c", program]);
    let (callee, caller) = (find_function(&report, "divide"), find_function(&report, "loop"));
    assert_eq!((&callee["tier"], &caller["tier"]), (&"inlined".into(), &"compiled".into()));
    assert!(get_number(callee, "self_seconds") > get_number(caller, "total_seconds") / 2.0);
    let mut compilations = get_items(&report, "compilations").iter();
    assert!(compilations.any(|code| code["listing"].as_str().is_some_and(|listing| listing.contains("> divide:2"))));
}

#[test]
fn extension_functions_are_named() {
    let source =
        b"static __attribute__((noinline)) void spin_inner(void) { for (volatile int i = 0; i < 999999; i++); }\n\
                   int spin_outer(void) { spin_inner(); return 1; }";
    let project = Project::new("profile", &[("spin.c", source)]);
    project.run_program(Path::new("cc"), &["-O1", "-shared", "-fPIC", "-o", "spin.so", "spin.c"]).assert_success();
    let program = "import ctypes\nfrom cpu_clock import *\nspin = ctypes.CDLL('./spin.so').spin_outer\n\
                   end = get_cpu_time() + 0.2\nwhile get_cpu_time() < end: spin()";
    run_in_project(&project, &["--profile=report.json", "-c", program]).assert_success();
    let report = read_json(&project, "report.json");
    assert_within_a_quarter(get_number(find_function(&report, "spin_inner"), "self_seconds"), 0.2);
    assert_within_a_quarter(get_number(find_function(&report, "spin_outer"), "total_seconds"), 0.2);
}

/// The hints about dispatch and deoptimization are absent here, since a faster JIT rightly removes their findings.
#[test]
fn each_hint_is_given_for_its_program() {
    let cases = [
        "deep_copy",
        "logging",
        "date_parsing",
        "stack_inspection",
        "class_creation",
        "linear_search",
        "list_shift",
        "sorting",
        "formatting",
        "library_call",
        "native_call",
        "hot_function",
        "not_compiled_too_long",
        "not_compiled_tracing",
    ];
    for case in cases {
        let report = get_json_report(&["--jit", &get_program_path("hints.py"), case, "before", "0.4"]);
        let mut findings = get_items(&report, "findings").iter();
        let has_finding = findings.any(|finding| case.starts_with(finding["kind"].as_str().unwrap()));
        assert!(has_finding, "{case}: {:#}", report["findings"]);
    }
}

#[test]
fn the_tutorial_reproduces_its_main_findings() {
    let document = include_str!("../../docs/profiling.md");
    let command = document.lines().find_map(|line| line.strip_prefix("$ gantry ")).unwrap();
    let project = Project::new("tutorial", &[("examples/invoices.py", include_bytes!("../../examples/invoices.py"))]);
    let report = run_in_project(&project, &command.split(' ').collect::<Vec<_>>()).assert_success().stderr;
    let findings = document.split_once("\nFindings\n").unwrap().1.split_once("\n\n").unwrap().0;
    for (percent, location) in findings.lines().filter_map(|line| line.split_once("%  ")) {
        // A small finding may be absent on another machine.
        if percent.trim().parse::<f64>().unwrap() >= 15.0 {
            assert_contains(&report, location);
        }
    }
}
