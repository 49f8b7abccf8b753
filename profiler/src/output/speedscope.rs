//! Exports the stacks in speedscope's format, which https://www.speedscope.app/file-format-schema.json defines.

use crate::model::{Profile, StackTime};
use serde_json::{Value, json};

fn create_sampled_profile(profile: &Profile, name: String, times: Vec<&StackTime>) -> Value {
    let get_functions =
        |time: &&StackTime| Vec::from_iter(profile.get_stack(time.stack).iter().map(|frame| frame.function));
    json!({
        "type": "sampled",
        "name": name,
        "unit": "seconds",
        "startValue": 0,
        "endValue": times.iter().map(|time| time.seconds).sum::<f64>(),
        "samples": times.iter().map(get_functions).collect::<Vec<_>>(),
        "weights": times.iter().map(|time| time.seconds).collect::<Vec<_>>(),
    })
}

/// The first profile has all threads. If there are several, each has a profile too.
pub fn render_speedscope(profile: &Profile) -> String {
    let mut profiles =
        vec![create_sampled_profile(profile, "All threads".into(), profile.stack_times.iter().collect())];
    for (index, thread) in (0..).zip(&profile.threads).filter(|_| profile.threads.len() > 1) {
        let name = format!("{}, process {}", thread.name, profile.processes[thread.process as usize].pid);
        let times = profile.stack_times.iter().filter(|time| time.thread == index);
        profiles.push(create_sampled_profile(profile, name, times.collect()));
    }
    let frames = profile.functions.iter().map(|function| match function.origin.is_python() {
        true => json!({ "name": function.name, "file": function.file, "line": function.line }),
        false => json!({ "name": function.name }),
    });
    let document = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": concat!("Gantry ", env!("CARGO_PKG_VERSION")),
        "name": profile.processes.first().map_or("", |process| &process.command),
        "shared": { "frames": frames.collect::<Vec<_>>() },
        "profiles": profiles,
    });
    format!("{document}\n")
}
