//! The paths of the executable, its library and the installed packages.

use crate::Config;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

const SITE_PACKAGES: &str = "lib/python3.14/site-packages";

pub struct InstallLayout {
    /// The path by which the executable was invoked. In a virtual environment, it is a symbolic link.
    pub executable: PathBuf,
    pub base_executable: PathBuf,
    pub prefix: PathBuf,
    pub exec_prefix: PathBuf,
    pub base_prefix: PathBuf,
    pub base_exec_prefix: PathBuf,
    /// `sys.platlibdir`.
    pub platform_library_directory: PathBuf,
    /// The virtual path of the embedded library: under the executable's path, as if that were an archive.
    pub library: PathBuf,
    /// The `home` of a virtual environment.
    pub home: Option<PathBuf>,
    pub uses_base_packages: bool,
}

/// Returns `path` as a normalized absolute path, like `os.path.abspath`.
pub fn to_absolute_path(path: &Path) -> PathBuf {
    let mut normalized = if path.is_absolute() { PathBuf::new() } else { env::current_dir().unwrap_or_default() };
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = normalized.pop(),
            other => normalized.push(other),
        }
    }
    normalized
}

fn find_invoked_path(config: &Config) -> Option<PathBuf> {
    let name = Path::new(config.original_argv.first()?);
    if name.components().nth(1).is_some() {
        return Some(to_absolute_path(name));
    }
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|directory| to_absolute_path(&directory.join(name))).find(is_executable)
}

fn compute_prefix(executable: &Path) -> PathBuf {
    executable.ancestors().nth(2).unwrap_or(Path::new("/")).into()
}

impl InstallLayout {
    pub fn get() -> &'static InstallLayout {
        static LAYOUT: OnceLock<InstallLayout> = OnceLock::new();
        LAYOUT.get_or_init(|| InstallLayout::discover(Config::get()))
    }

    fn discover(config: &Config) -> InstallLayout {
        let invoked_executable = find_invoked_path(config);
        let real_path = env::current_exe().ok().or(invoked_executable.clone()).unwrap_or_default();
        let executable = invoked_executable.unwrap_or(real_path.clone());
        let mut candidate_directories = executable.ancestors().skip(1).take(2);
        let venv_config =
            candidate_directories.find_map(|directory| fs::read_to_string(directory.join("pyvenv.cfg")).ok());
        let get_setting = |expected_key: &str| {
            let mut pairs = venv_config.as_ref()?.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(expected_key)).map(|(_, value)| value.trim())
        };
        // `PYTHONHOME` is `PREFIX` or `PREFIX:EXEC_PREFIX`.
        let home_variable = config.get_env_variable("PYTHONHOME");
        let mut home_prefixes = home_variable.iter().flat_map(env::split_paths);
        let base_prefix = home_prefixes.next().unwrap_or_else(|| compute_prefix(&real_path));
        let base_exec_prefix = home_prefixes.next().unwrap_or_else(|| base_prefix.clone());
        let venv_prefix = venv_config.is_some().then(|| compute_prefix(&executable));
        InstallLayout {
            base_executable: if venv_config.is_some() { real_path.clone() } else { executable.clone() },
            prefix: venv_prefix.clone().unwrap_or_else(|| base_prefix.clone()),
            exec_prefix: venv_prefix.unwrap_or_else(|| base_exec_prefix.clone()),
            base_prefix,
            base_exec_prefix,
            platform_library_directory: config.get_env_variable("PYTHONPLATLIBDIR").unwrap_or("lib".into()).into(),
            library: real_path.join("lib"),
            home: get_setting("home").map(PathBuf::from),
            uses_base_packages: get_setting("include-system-site-packages")
                .is_none_or(|value| value.eq_ignore_ascii_case("true")),
            executable,
        }
    }

    /// Returns `sys.path` without the script's directory and the `site-packages` directories.
    pub fn build_search_path(&self, config: &Config) -> Vec<PathBuf> {
        let mut directories = Vec::new();
        for directory in
            config.get_env_variable("PYTHONPATH").iter().flat_map(env::split_paths).map(|path| to_absolute_path(&path))
        {
            if !directories.contains(&directory) {
                directories.push(directory);
            }
        }
        directories.push(self.library.clone());
        directories
    }

    /// Returns whether platform-specific packages have their own directories, which `find_package_directories` omits.
    pub fn has_platform_directories(&self) -> bool {
        self.base_exec_prefix != self.base_prefix || self.platform_library_directory != Path::new("lib")
    }

    pub fn uses_user_packages(&self, config: &Config) -> bool {
        use rustix::process::{getegid, geteuid, getgid, getuid};
        let has_real_ids = || geteuid() == getuid() && getegid() == getgid();
        self.uses_base_packages && !config.no_user_site && has_real_ids()
    }

    /// Returns the existing `site-packages` directories, in order of precedence.
    pub fn find_package_directories(&self, config: &Config) -> Vec<PathBuf> {
        let venv_prefix = (self.prefix != self.base_prefix).then(|| self.prefix.clone());
        let get_user_base = || {
            let configured_base = env::var_os("PYTHONUSERBASE").filter(|base| !base.is_empty());
            configured_base.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local")))
        };
        let user_prefix = self.uses_user_packages(config).then(get_user_base).flatten();
        let base_prefix = self.uses_base_packages.then(|| self.base_prefix.clone());
        let directories = [venv_prefix, user_prefix, base_prefix]
            .into_iter()
            .flatten()
            .map(|prefix| to_absolute_path(&prefix.join(SITE_PACKAGES)));
        directories.filter(|directory| directory.is_dir()).collect()
    }
}
