//! Every way that a program can end leaves a report, and a running program can be inspected.

use super::*;

fn run_scenario(name: &str) -> (Value, RunResult) {
    run_profiler(&[&get_program_path("sessions.py"), name])
}

fn get_total_seconds(report: &Value, name: &str) -> f64 {
    let function = get_items(report, "functions").iter().find(|function| function["name"] == name);
    function.map_or(0.0, |function| get_number(function, "total_seconds"))
}

#[track_caller]
fn assert_spin_time(report: &Value, name: &str) {
    // On a loaded machine the last few ticks may find another process running.
    assert!((0.05..0.15).contains(&get_total_seconds(report, name)), "{name}: {}", get_total_seconds(report, name));
}

#[test]
fn the_report_is_written_on_every_exit_path() {
    for exit_statement in ["pass", "1 / 0", "raise SystemExit(3)", "import signal; signal.raise_signal(signal.SIGINT)"]
    {
        let program = format!("print(len('four'))\n{exit_statement}");
        let (unprofiled, profiled) = (run_gantry(&["-c", &program]), run_gantry(&["--profile", "-c", &program]));
        assert_eq!((unprofiled.exit_code, unprofiled.stdout), (profiled.exit_code, profiled.stdout));
        assert!(profiled.stderr.contains("Profile: "), "{exit_statement}");
    }
}

#[test]
fn a_forked_child_does_not_print_a_second_report() {
    let report = run_gantry(&["--profile", "-c", "import os\nif os.fork(): os.wait()"]).stderr;
    assert_eq!(report.matches("Profile: ").count(), 1);
}

#[test]
fn sigterm_writes_the_report_and_still_terminates() {
    let expected_code = run_gantry(&["-c", "import os; os.kill(os.getpid(), 15)"]).exit_code;
    for scenario in ["terminate_self", "terminate_blocked_main_thread"] {
        let (report, result) = run_scenario(scenario);
        assert_eq!((result.exit_code, &*result.stdout, &*result.stderr), (expected_code, "", ""), "{scenario}");
        assert_spin_time(&report, "spin");
    }
}

#[test]
fn unusual_exits_lose_no_time() {
    let scenarios = [
        "handle_termination",
        "terminate_worker",
        "exit_abruptly",
        "replace_program",
        "close_descriptors_and_change_user",
    ];
    for scenario in scenarios {
        let (report, result) = run_scenario(scenario);
        result.assert_success();
        assert_spin_time(&report, "spin");
    }
}

#[test]
fn a_killed_worker_is_noted() {
    assert_contains(&run_scenario("kill_worker").0["notes"].to_string(), "A process was killed");
}

#[test]
fn the_parts_of_many_exited_workers_are_all_merged() {
    assert_eq!(get_items(&run_scenario("recycle_workers").0, "processes").len(), 21);
}

#[test]
fn a_running_program_can_be_reported() {
    let project = create_project();
    run_in_project(&project, &["--profile=final.json", &get_program_path("sessions.py"), "take_snapshots"])
        .assert_success();
    for file_name in ["command.json", "api.json", "final.json"] {
        assert_spin_time(&read_json(&project, file_name), "spin");
    }
    assert!(get_total_seconds(&read_json(&project, "interval.json"), "spin") < 0.02);
}

#[test]
fn regions_have_only_their_own_time() {
    for option in ["--jit", "--profile=session.json"] {
        let project = create_project();
        run_in_project(&project, &[option, &get_program_path("sessions.py"), "profile_regions"]).assert_success();
        let (outer, inner) = (read_json(&project, "outer.json"), read_json(&project, "inner.json"));
        assert_spin_time(&outer, "spin");
        assert_spin_time(&outer, "spin_elsewhere");
        assert_spin_time(&inner, "spin_elsewhere");
        assert_eq!(get_total_seconds(&inner, "spin"), 0.0);
    }
}

#[test]
fn misusing_a_region_raises() {
    let expected = indoc::indoc! {"
        RuntimeError: the profile is not running
        RuntimeError: the profile has not been stopped
        RuntimeError: the profile has already been started
        FileNotFoundError: [Errno 2] No such file or directory: 'missing/report.html'
        RuntimeError: the program was not started with --profile
    "};
    assert_eq!(run_gantry(&[&get_program_path("sessions.py"), "misuse_regions"]).assert_success().stdout, expected);
}

#[test]
fn a_stopped_region_retains_no_code() {
    let output = run_gantry(&[&get_program_path("sessions.py"), "generate_code"]).assert_success().stdout;
    assert!(output.trim().parse::<u32>().unwrap() < 5, "{output}");
}

#[test]
fn profiling_survives_the_stress_modes() {
    let program = "import time\ndef f(n): return [g(i) for i in range(n)]\ndef g(i): yield i\n\
                   while time.thread_time() < 0.4: exec('[next(x) for x in f(20)]', {'f': f})";
    assert!(get_number(&get_json_report(&["--jit", "--stress=eager,deopt,gc", "-c", program]), "samples") > 0.0);
}

#[test]
fn rare_stacks_are_shortened_without_losing_time() {
    let (report, _) = run_scenario("vary_deep_stacks");
    assert!(get_items(&report, "stacks").len() <= 300_000);
    // A loaded machine takes fewer samples.
    assert!(get_number(&report, "samples") < 360.0 || get_total_seconds(&report, "(omitted frames)") > 0.0);
    let charged_seconds =
        ["spin", "get_cpu_time"].map(|name| get_number(find_function(&report, name), "charged_seconds"));
    assert!(charged_seconds.iter().sum::<f64>() > 0.75 * get_total_seconds(&report, "vary_deep_stacks"));
}
