//! Tells the user's files from those of libraries, and shortens their paths for display.

use crate::model::Origin;
use gantry_lifecycle::InstallLayout;
use gantry_stdlib::File;
use std::path::Path;

/// Returns `file` relative to its `site-packages` directory, if it is in one.
fn strip_package_directory(file: &str) -> Option<&str> {
    ["/site-packages/", "/dist-packages/"].iter().find_map(|directory| Some(file.rsplit_once(directory)?.1))
}

/// Returns the embedded file that `file` names. The executable that recorded `file` may have had another path.
pub fn find_embedded_file(file: &str) -> Option<&'static File> {
    if let Some(module) = file.strip_prefix("<frozen ").and_then(|name| name.strip_suffix('>')) {
        return File::find(&format!("{}.py", module.replace('.', "/")));
    }
    let (executable, relative_path) = file.rsplit_once("/lib/")?;
    File::find(relative_path).filter(|_| !Path::new(executable).is_dir())
}

/// Returns the origin of `file`, as far as its path shows it.
pub fn infer_origin(file: &str) -> Origin {
    match () {
        () if strip_package_directory(file).is_some() => Origin::Library,
        () if find_embedded_file(file).is_some() => Origin::StandardLibrary,
        () => Origin::User,
    }
}

/// Returns the origin of code that is running in this process.
pub fn classify_code(file: &str, module: &str) -> Origin {
    let is_in_main_module = matches!(module, "__main__" | "__mp_main__");
    // Otherwise a console script such as `gunicorn` would be charged for the whole program.
    let is_console_script = || {
        let directory = Path::new(file).parent().and_then(|directory| directory.canonicalize().ok());
        let is_executable_directory = |directory: &Path| {
            directory.ends_with("bin")
                && InstallLayout::get().executable.parent().and_then(|path| path.canonicalize().ok()).as_deref()
                    == Some(directory)
        };
        directory.is_some_and(|directory| is_executable_directory(&directory)) && !file.ends_with(".py")
    };
    // `multiprocessing` starts its processes with a `-c` command.
    let is_worker_command = || {
        file == "<string>"
            && std::env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"from multiprocessing."))
    };
    match infer_origin(file) {
        // Libraries generate code under names such as `<string>`.
        Origin::User if file.starts_with('<') && !is_in_main_module => Origin::Library,
        Origin::User if is_in_main_module && (is_console_script() || is_worker_command()) => Origin::Library,
        origin => origin,
    }
}

/// Returns the module that `file` probably is, for a profile that does not record modules.
pub fn infer_module(file: &str) -> String {
    let library_path = strip_package_directory(file).or_else(|| find_embedded_file(file).map(File::path));
    let path = library_path.unwrap_or(file).trim_end_matches(".py").trim_end_matches("/__init__");
    if library_path.is_some() { path.replace('/', ".") } else { path.rsplit('/').next().unwrap_or_default().into() }
}

/// Returns `file` relative to its library directory, or else to the working directory.
pub fn shorten_path(file: &str) -> &str {
    let strip_working_directory = || {
        let directory = std::env::current_dir().ok().filter(|directory| directory.parent().is_some())?;
        Path::new(file).strip_prefix(directory).ok()?.to_str()
    };
    let library_path = strip_package_directory(file).or_else(|| find_embedded_file(file).map(File::path));
    library_path.or_else(strip_working_directory).unwrap_or(file)
}
