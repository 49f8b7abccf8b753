//! Opens the HTML report in Chromium, which runs `page_checks.js` in it and prints the resulting document.

use super::*;
use serde_json::json;
use std::os::unix::fs::MetadataExt;

const FUNCTION_COUNT: usize = 3000;
const SITES_PER_FUNCTION: usize = 3;
const STACK_DEPTH: usize = 60;
const MARKUP: &str = "</script><img src=x onerror=\"document.title='injected'\"><!--";

fn push_item(report: &mut Value, table: &str, item: Value) -> usize {
    let items = report[table].as_array_mut().unwrap();
    items.push(item);
    items.len() - 1
}

/// Adds as many functions, sites and stacks as a profile of Django has, with longer names than any of its own.
fn enlarge_report(report: &mut Value) {
    let (function, site) = (report["functions"][0].clone(), report["sites"][0].clone());
    let (mut parent, seconds) = (None, get_number(report, "seconds"));
    for number in 0..FUNCTION_COUNT {
        let name =
            format!("ForwardManyToOneDescriptorWithAnUnreasonablyLongName{number}.<locals>.resolve_{number}_lookups");
        let file =
            format!("/srv/venv/lib/python3.14/site-packages/framework/{}module{number}.py", "subpackage/".repeat(6));
        let source = format!("render_{number}(\"{MARKUP}\", {})", "x".repeat(120));
        let mut function = function.clone();
        (function["name"], function["file"], function["module"]) =
            (json!(name), json!(file), json!("framework.models"));
        function["origin"] = json!(if number % 20 == 1 { "user" } else { "library" });
        let function_index = push_item(report, "functions", function);
        report["sources"][&file] = json!({ "1": source, "2": source, "3": source });
        let mut stack = 0;
        for line in 1..=SITES_PER_FUNCTION {
            let mut site = site.clone();
            (site["function"], site["function_index"], site["file"]) =
                (json!(name), json!(function_index), json!(file));
            (site["line"], site["source"], site["state"]) = (json!(line), json!(source), json!("megamorphic"));
            let site_index = push_item(report, "sites", site);
            let frame = json!({ "function": function_index, "line": line, "site": site_index, "tier": "interpreted" });
            let frame_index = push_item(report, "frames", frame);
            stack = push_item(report, "stacks", json!([parent, frame_index]));
            let seconds = seconds / (number + 5) as f64;
            push_item(
                report,
                "stack_times",
                json!({ "stack": stack, "thread": 0, "category": "interpreter", "seconds": seconds }),
            );
        }
        parent = ((number + 1) % STACK_DEPTH != 0).then_some(stack);
    }
}

#[test]
fn a_browser_renders_a_large_report() {
    let source = format!(
        "import time\ndef count_tags(count):\n    total = 0\n    for number in range(count):  # {MARKUP}\n        \
         total += number % 7\n    return total\nwhile time.thread_time() < 0.2: count_tags(10**6)\n"
    );
    let project = Project::new("browser", &[("main.py", source.as_bytes())]);
    run_in_project(&project, &["--jit", "--stress=wait", "--profile=report.json", "main.py"]).assert_success();
    let mut report = read_json(&project, "report.json");
    enlarge_report(&mut report);
    project.write_file("report.json", report.to_string().as_bytes());
    run_in_project(&project, &["--profile-load=report.json", "--profile=report.html"]).assert_success();
    let page_path = project.path().join("report.html");
    let page = std::fs::read_to_string(&page_path).unwrap();
    assert!(!page.contains("<img"), "the page has unescaped source text");
    project.write_file("report.html", format!("{page}<script>{}</script>", include_str!("page_checks.js")).as_bytes());

    let options = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --disable-background-networking \
                   --disable-component-update --window-size=1280,800 --user-data-dir=chromium --dump-dom";
    let sandbox_option = (page_path.metadata().unwrap().uid() == 0).then_some("--no-sandbox");
    let arguments: Vec<_> = options.split(' ').chain(sandbox_option).chain(page_path.to_str()).collect();
    let result = project.run_program(Path::new("chromium"), &arguments);
    assert!(
        result.stdout.contains("<body>all checks passed</body>"),
        "{:.2000}\n{:.2000}",
        result.stdout,
        result.stderr
    );
}
