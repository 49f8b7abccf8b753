//! The options' error handling, and the commands that read profiles.

use super::*;
use serde_json::json;

/// Written by commit `f78c266` with `--jit --profile-rows=40`, for a longer run of `site_kinds.py` in another directory.
const VERSION_1_PROFILE: &str = include_str!("version_1.json");

fn create_version_1_project() -> Project {
    Project::new("profile", &[("old.json", VERSION_1_PROFILE.as_bytes())])
}

/// Asserts that `actual` has everything that `expected` has, except for rounding.
fn assert_includes(actual: &Value, expected: &Value, path: &str) {
    match expected {
        Value::Object(entries) => {
            entries.iter().for_each(|(key, value)| assert_includes(&actual[key], value, &format!("{path}/{key}")))
        }
        Value::Array(items) => {
            assert_eq!(actual.as_array().map(Vec::len), Some(items.len()), "{path}");
            (0..items.len())
                .for_each(|index| assert_includes(&actual[index], &items[index], &format!("{path}/{index}")));
        }
        Value::Number(number) => {
            assert!((actual.as_f64().unwrap_or(f64::NAN) - number.as_f64().unwrap()).abs() < 1e-6, "{path}: {actual}")
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

#[test]
fn a_version_1_profile_is_migrated_whole() {
    let project = create_version_1_project();
    let outputs = ["--profile=new.json", "--profile=new.html", "--profile=new.speedscope.json", "--profile=new.txt"];
    run_in_project(&project, &[&["--profile-load=old.json"], &outputs[..]].concat()).assert_success();
    // The order of sites with equal times is unspecified.
    let read_sorted_profile = |file_name: &str| {
        let mut profile = read_json(&project, file_name);
        let get_key = |site: &Value| ["line", "column", "kind", "count", "source"].map(|key| site[key].to_string());
        profile["sites"].as_array_mut().unwrap().sort_by_key(get_key);
        profile
    };
    let (mut expected, migrated) = (read_sorted_profile("old.json"), read_sorted_profile("new.json"));
    expected["version"] = json!(2);
    assert_includes(&migrated, &expected, "");
    assert!(get_items(&migrated, "findings").iter().any(|finding| finding["function"] == "sum_areas"));

    run_in_project(&project, &["--profile-load=new.json", "--profile=again.json"]).assert_success();
    assert_includes(&read_sorted_profile("again.json"), &expected, "");
}

#[test]
fn a_version_1_profile_can_be_compared_with_a_new_one() {
    let project = create_version_1_project();
    run_in_project(&project, &["--profile=new.json", &get_program_path("site_kinds.py")]).assert_success();
    let arguments = ["--profile-compare", "old.json", "new.json", "--profile-rows=1000"];
    let comparison = run_in_project(&project, &arguments).assert_success().stdout;
    assert_contains(&comparison, "Old: This is a version 1 profile");
    // The two profiles have different paths for the program, and share one row for the site.
    assert_eq!(comparison.lines().filter(|line| line.ends_with("in sum_areas  shape.get_area")).count(), 1);
}

#[test]
fn a_comparison_matches_functions_whose_lines_have_moved() {
    let project = create_project();
    for (name, padding, seconds) in [("old", "", 0.4), ("new", "\n\n\n", 0.1)] {
        let source = format!(
            "from cpu_clock import *{padding}\ndef work():\n while get_cpu_time() < {seconds}: sum(range(10**5))\nwork()"
        );
        project.write_file("main.py", source.as_bytes());
        run_in_project(&project, &[&format!("--profile={name}.json"), "main.py"]).assert_success();
    }
    let comparison = run_in_project(&project, &["--profile-compare", "old.json", "new.json"]).assert_success().stdout;
    let row = comparison.lines().find(|line| line.contains("work  main.py:5")).unwrap();
    assert_within_a_quarter(-row.split_whitespace().nth(2).unwrap().parse::<f64>().unwrap(), 0.3);
}

#[test]
fn the_speedscope_export_has_every_sample() {
    let project = create_project();
    let arguments =
        ["--profile=a.json", "--profile=a.speedscope.json", &get_program_path("sessions.py"), "terminate_worker"];
    run_in_project(&project, &arguments).assert_success();
    let export = read_json(&project, "a.speedscope.json");
    let (profile, frames) = (&export["profiles"][0], get_items(&export["shared"], "frames"));
    let seconds: f64 = get_items(profile, "weights").iter().filter_map(Value::as_f64).sum();
    assert!((seconds - get_number(&read_json(&project, "a.json"), "seconds")).abs() < 1e-6);
    let get_name = |index: &Value| frames[index.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let mut stacks = get_items(profile, "samples").iter().map(|stack| stack.as_array().unwrap().iter().map(get_name));
    assert!(stacks.any(|stack| stack.take(4).eq(["<module>", "terminate_worker", "fork_worker", "spin"])));
}

#[test]
fn invalid_commands_and_files_are_reported() {
    let project = create_version_1_project();
    run_in_project(&project, &["--profile-load=old.json", "--profile=new.json"]).assert_success();
    let mut cyclic_profile = read_json(&project, "new.json");
    cyclic_profile["stacks"][0][0] = json!(0);
    project.write_file("cyclic.json", cyclic_profile.to_string().as_bytes());
    project.write_file("future.json", br#"{"version": 3}"#);
    project.write_file("truncated.json", &VERSION_1_PROFILE.as_bytes()[..200]);
    let snapshot_option = format!("--profile-snapshot={}", std::process::id());
    for (arguments, exit_code, message) in [
        (&["--profile=missing/report.html", "-c", "print(1)"][..], 2, "can't write the profile to"),
        (&["--profile=.", "-c", "print(1)"], 2, "Is a directory"),
        (&["--profile=/dev/full", "-c", "pass"], 1, "No space left"),
        (&["--profile-load=absent.json"], 1, "can't read 'absent.json'"),
        (&["--profile-load=cyclic.json"], 1, "the caller index 0 is out of range"),
        (&["--profile-load=future.json"], 1, "it has version 3"),
        (&["--profile-load=truncated.json"], 1, "it is not a JSON profile"),
        (&["--profile-load=old.json", "-c", "print(1)"], 2, "do not run a program"),
        (&["--profile-compare", "old.json"], 2, "takes two JSON profiles"),
        (&["--profile-seconds=1", "-c", "print(1)"], 2, "needs --profile-snapshot"),
        (&[snapshot_option.as_str()], 1, "is not being profiled"),
    ] {
        let result = run_in_project(&project, arguments);
        assert_eq!((result.exit_code, &*result.stdout), (Some(exit_code), ""), "{arguments:?}: {result:?}");
        assert_contains(&result.stderr, message);
    }
}

#[test]
fn options_limit_rows_and_filter_modules() {
    let report = get_json_report(&["--profile-rows=3", "--profile-module=json", "-c", "import json; json.dumps([])"]);
    let sites = get_items(&report, "sites");
    assert!(sites.len() == 3 && sites.iter().all(|site| site["file"].as_str().unwrap().contains("json")));
}

#[test]
fn modules_accumulate_and_a_misspelled_one_is_reported() {
    let modules = ["--profile-module=colorsys", "--profile-module=keyword,colorsis"];
    let program = "import colorsys, keyword; colorsys.rgb_to_hsv(1, 0, 0)";
    let (report, result) = run_profiler(&[&modules[..], &["-c", program]].concat());
    assert_contains(
        &result.stderr,
        "--profile-module=colorsis is ignored, because no such module ran. Did you mean 'colorsys'?",
    );
    let get_file_name = |site: &Value| site["file"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let file_names = std::collections::BTreeSet::from_iter(get_items(&report, "sites").iter().map(get_file_name));
    assert_eq!(Vec::from_iter(file_names), ["colorsys.py", "keyword.py"]);
}
