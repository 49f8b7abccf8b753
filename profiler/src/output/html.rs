//! Renders the report as one HTML page, which embeds its data as JSON and displays it only through text nodes.

use crate::analysis::paths::shorten_path;
use crate::model::Profile;
use std::collections::BTreeMap;

/// In dependency order. They share one scope.
const SCRIPTS: [&str; 6] = [
    include_str!("page/elements.js"),
    include_str!("page/times.js"),
    include_str!("page/flame_graph.js"),
    include_str!("page/table.js"),
    include_str!("page/details.js"),
    include_str!("page/main.js"),
];

pub fn render_html(profile: &Profile) -> String {
    let files = profile.functions.iter().map(|function| function.file.as_str());
    let mut short_paths = BTreeMap::new();
    files.for_each(|file| _ = short_paths.entry(file).or_insert_with(|| shorten_path(file)));
    let data = serde_json::to_string(&(profile, short_paths)).expect("a `Profile` is serializable");
    // The data is inserted last, so that no placeholder in it is replaced. Escaping `<` prevents it from closing its
    // `<script>` element.
    include_str!("page/page.html")
        .replacen("/* STYLE */", include_str!("page/page.css"), 1)
        .replacen("/* SCRIPT */", &SCRIPTS.join("\n"), 1)
        .replacen("\"DATA\"", &data.replace('<', "\\u003c"), 1)
}
