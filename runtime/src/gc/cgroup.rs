//! The memory limit of the process's control group, such as a container's. The kernel enforces it by killing.

use std::fs::read_to_string;
use std::path::Path;

/// The names of one version of the memory controller.
struct Controller {
    /// The controller's name in /proc/self/cgroup, and its directory in /sys/fs/cgroup.
    name: &'static str,
    limit_file: &'static str,
    /// The key of anonymous memory in `memory.stat`. The kernel can reclaim the page cache.
    usage_key: &'static str,
}

const CONTROLLERS: [Controller; 2] = [
    Controller { name: "", limit_file: "memory.max", usage_key: "anon" },
    Controller { name: "memory", limit_file: "memory.limit_in_bytes", usage_key: "total_rss" },
];
/// Version 1 reports the absence of a limit as a number near `i64::MAX`.
const MAX_LIMIT: usize = 1 << 62;

impl Controller {
    /// Returns `None` if the group at `directory` has no limit.
    fn read_available_bytes(&self, directory: &Path) -> Option<usize> {
        let limit = read_to_string(directory.join(self.limit_file)).ok()?.trim().parse::<usize>().ok();
        let limit = limit.filter(|&limit| limit < MAX_LIMIT)?;
        let statistics = read_to_string(directory.join("memory.stat")).ok()?;
        let (_, usage) =
            statistics.lines().filter_map(|line| line.split_once(' ')).find(|(key, _)| *key == self.usage_key)?;
        Some(limit.saturating_sub(usage.parse().ok()?))
    }
}

/// `membership` is the text of /proc/self/cgroup. A container may mount its own group at `mount_directory`, which is
/// then found as the last ancestor.
fn find_available_bytes(membership: &str, mount_directory: &Path) -> Option<usize> {
    let groups = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    groups
        .filter_map(|(names, path)| {
            let controller =
                CONTROLLERS.iter().find(|controller| names.split(',').any(|name| name == controller.name))?;
            let directories =
                Path::new(path).ancestors().map(|group| mount_directory.join(controller.name).join(group));
            directories.filter_map(|directory| controller.read_available_bytes(&directory)).min()
        })
        .min()
}

/// Returns how many more bytes the processes of this control group and its ancestors can use, or `None` without a limit.
pub(super) fn get_available_bytes() -> Option<usize> {
    find_available_bytes(&read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_in_mock_hierarchy(membership: &str, files: &[(&str, &str)]) -> Option<usize> {
        let mount_directory = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = mount_directory.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        find_available_bytes(membership, mount_directory.path())
    }

    #[test]
    fn ancestor_with_least_available_memory_determines_the_result() {
        let files = [
            ("pod/memory.max", "1000\n"),
            ("pod/memory.stat", "anon 900\nfile 50\nanon_thp 0\n"),
            ("pod/worker/memory.max", "500\n"),
            ("pod/worker/memory.stat", "anon 200\n"),
            ("other/memory.max", "max\n"),
        ];
        assert_eq!(find_in_mock_hierarchy("0::/pod/worker\n", &files), Some(100));
        assert_eq!(find_in_mock_hierarchy("0::/other\n", &files), None);
    }

    #[test]
    fn version_1_group_is_found_at_the_mount_point() {
        let membership = "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/\n";
        for (limit, expected) in [("4096\n", Some(3072)), ("9223372036854771712\n", None)] {
            let files = [("memory/memory.limit_in_bytes", limit), ("memory/memory.stat", "rss 1\ntotal_rss 1024\n")];
            assert_eq!(find_in_mock_hierarchy(membership, &files), expected);
        }
    }
}
