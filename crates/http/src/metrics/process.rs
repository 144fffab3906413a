//! What the operating system says of this process. A figure that it does not give is 0.

use std::fs::{read_dir, read_to_string};

use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

pub(crate) struct Process {
    pub(crate) resident_bytes: u64,
    pub(crate) cpu_seconds: f64,
    pub(crate) open_files: u64,
    pub(crate) max_files: u64,
}

impl Process {
    pub(crate) fn now() -> Self {
        let status = read_to_string("/proc/self/status").unwrap_or_default();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kib = resident.and_then(|it| it.trim_end_matches("kB").trim().parse::<u64>().ok());
        let cpu = clock_gettime(ClockId::ProcessCPUTime);
        Self {
            resident_bytes: kib.unwrap_or_default() << 10,
            cpu_seconds: cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9,
            open_files: read_dir("/proc/self/fd").map_or(0, |entries| entries.count() as u64),
            max_files: getrlimit(Resource::Nofile).current.unwrap_or_default(),
        }
    }
}
