//! How much memory the process may count on.

use std::fs::read_to_string;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

/// Where the system does not say.
const ASSUMED_BYTES: u64 = 4 << 30;

/// The rest is for the table of messages, the connections, and the allocator's slack.
pub(super) fn default_budget() -> u64 {
    available() / 4
}

pub(super) fn available() -> u64 {
    let text = |path| read_to_string(path).unwrap_or_default();
    let of_process = [Resource::As, Resource::Data].map(|limit| getrlimit(limit).current);
    let limits = cgroup_limits(&text("/proc/self/cgroup"), Path::new("/sys/fs/cgroup"));
    let machine = machine_bytes(&text("/proc/meminfo")).unwrap_or(ASSUMED_BYTES);
    limits.into_iter().chain(of_process.into_iter().flatten()).fold(machine, u64::min)
}

fn machine_bytes(meminfo: &str) -> Option<u64> {
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    Some(total.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
}

/// Of the process's groups and of those above them. In a container the mount's root is its group.
fn cgroup_limits(membership: &str, mount: &Path) -> Vec<u64> {
    let mut limits = Vec::new();
    for line in membership.lines() {
        let (root, group, file) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", group] => (mount.to_owned(), group, "memory.max"),
            [_, "memory", group] => (mount.join("memory"), group, "memory.limit_in_bytes"),
            _ => continue,
        };
        for above in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit = read_to_string(root.join(above).join(file)).unwrap_or_default();
            limits.extend(limit.trim().parse::<u64>());
        }
    }
    limits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_found_at_any_level_of_either_version() {
        let mount = tempfile::tempdir().unwrap();
        let files = [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "700\n"),
            ("memory/memory.limit_in_bytes", "900\n"),
        ];
        for (file, limit) in files {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        let membership = "4:memory:/docker/x\n3:cpu:/a\n0::/a/b\n";
        assert_eq!(cgroup_limits(membership, mount.path()), [900, 700]);
        assert_eq!(machine_bytes("MemTotal:     2048 kB\nMemFree: 1 kB"), Some(2 << 20));
    }
}
