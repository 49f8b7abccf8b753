//! Migrates a version 1 profile, which has sites and lines but no stacks.
//!
//! Each site, and the rest of each line's time, becomes a stack of one frame. Version 1 does not give their categories,
//! so the totals in `split` are distributed over those stacks in order.

use super::builder::ProfileBuilder;
use super::call_tree::CallTree;
use super::*;
use crate::analysis::paths;

#[derive(Deserialize)]
pub struct Version1 {
    seconds: f64,
    samples: u64,
    split: Split,
    sites: Vec<Site>,
    lines: ByLine<f64>,
    compilations: Vec<Compilation>,
}

fn infer_hint_kind(site: &Site) -> Option<FindingKind> {
    site.hint.as_ref().map(|_| match site.state {
        SiteState::Megamorphic if site.reason.contains("callees") => FindingKind::MegamorphicCallees,
        SiteState::Megamorphic if site.reason.contains("layouts") => FindingKind::MegamorphicLayouts,
        SiteState::Megamorphic => FindingKind::MegamorphicTypes,
        SiteState::Deoptimized => FindingKind::Invalidation,
        _ => FindingKind::ReflectedOperator,
    })
}

fn create_function(name: &str, file: &str) -> Function {
    let (module, origin) = (paths::infer_module(file), paths::infer_origin(file));
    Function { name: name.into(), module, file: file.into(), origin, ..Function::default() }
}

pub fn migrate_profile(Version1 { seconds, samples, mut split, sites, mut lines, compilations }: Version1) -> Profile {
    let (mut builder, mut tree) = (ProfileBuilder::default(), CallTree::default());
    let (mut frame_times, mut functions_by_line) = (Vec::new(), BTreeMap::new());
    for (instruction, mut site) in (0..).zip(sites) {
        let function = builder.add_function(create_function(&site.function, &site.file));
        (site.function_index, site.span.instruction, site.hint_kind) = (function, instruction, infer_hint_kind(&site));
        functions_by_line.entry((site.file.clone(), site.line)).or_insert(function);
        if let Some(line_seconds) = lines.get_mut(&site.file).and_then(|lines| lines.get_mut(&site.line)) {
            *line_seconds -= site.seconds;
        }
        let tier = Some(if site.compilation.is_some() { Tier::Compiled } else { Tier::Interpreted });
        let frame = Frame { function, line: site.line, site: Some(instruction), tier };
        frame_times.push((builder.intern_frame(frame), site.seconds));
        // The sites are distinct, and `add_site` would omit those beyond its limit.
        builder.profile.sites.push(site);
    }
    for (file, lines) in lines {
        for (line, seconds) in lines {
            let function = functions_by_line.get(&(file.clone(), line)).copied();
            let function =
                function.unwrap_or_else(|| builder.add_function(create_function(&format!("(line {line})"), &file)));
            frame_times.push((builder.intern_frame(Frame { function, line, site: None, tier: None }), seconds));
        }
    }
    let process = builder.intern_process(&Process::default());
    let thread = builder.intern_thread(process, "MainThread");
    let unattributed_seconds = seconds - split.values().sum::<f64>();
    *split.entry(Category::Interpreter).or_default() += unattributed_seconds.max(0.0);
    for (frame, mut remaining_seconds) in frame_times {
        for category in [Category::Compiled, Category::Builtins, Category::Interpreter, Category::Imports] {
            let available_seconds = split.entry(category).or_default();
            let seconds = remaining_seconds.min(*available_seconds).max(0.0);
            tree.add_time(&[frame], thread, category, seconds);
            (remaining_seconds, *available_seconds) = (remaining_seconds - seconds, *available_seconds - seconds);
        }
    }
    let placeholder = builder.intern_native_frame(Function::create_placeholder("(no line)"));
    split.into_iter().for_each(|(category, seconds)| tree.add_time(&[placeholder], thread, category, seconds));
    for function in &mut builder.profile.functions {
        let is_own = |code: &&Compilation| code.function == function.name && code.file == function.file;
        function.compilation_count = compilations.iter().filter(is_own).count() as u32;
    }
    let mut profile = Profile { samples, compilations, ..builder.into_profile(tree) };
    profile.add_note("This is a version 1 profile: it covers only the main thread, and has no call stacks.".into());
    profile
}
