//! The limits that a user sets on a run, and their defaults.

use std::path::PathBuf;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Budget, Progress};
use crate::error::{Error, Result};
use crate::wording::quoted;

const LEAST_MEMORY: u64 = 64_000_000;
const MOST_DEFAULT_MEMORY: u64 = 4 << 30;

/// The memory, threads and scratch space that a run may use. None of them changes its results.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Resources {
    memory: Option<u64>,
    threads: Option<usize>,
    temp_dir: Option<PathBuf>,
    pub(crate) progress: Progress,
    /// Shrinks every buffer, so that tests reach the out-of-core paths with a few thousand rows.
    pub(crate) force_spill: bool,
}

impl Resources {
    /// Caps resident memory, at 64 MB or more. The default is a quarter of what the machine or its
    /// container allows, and at most 4 GiB.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Uses at most this many threads; fewer if the memory cannot feed them. The default is one per core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Spills into this folder. The default is the system's temporary folder.
    pub fn temp_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.temp_dir = Some(folder.into());
        self
    }

    /// Reports to `progress`, and stops when it is cancelled.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = progress;
        self
    }

    pub(crate) fn budget(&self) -> Result<Budget> {
        Ok(Budget::new(self.memory_bytes()?, self.thread_count()?, self.force_spill))
    }

    fn memory_bytes(&self) -> Result<usize> {
        let bytes = self
            .memory
            .unwrap_or_else(|| (memory_allowed().unwrap_or(2 << 30) / 4).clamp(LEAST_MEMORY, MOST_DEFAULT_MEMORY));
        if bytes < LEAST_MEMORY {
            return Err(Error::usage(format!("--memory must be 64MB or more, not {bytes} bytes")));
        }
        Ok(usize::try_from(bytes.min(1 << 46)).unwrap_or(usize::MAX / 2))
    }

    fn thread_count(&self) -> Result<usize> {
        match self.threads {
            Some(0) => Err(Error::usage("--threads must be 1 or more")),
            Some(threads) => Ok(threads),
            None => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }

    pub(super) fn scratch_folder(&self) -> Result<PathBuf> {
        match &self.temp_dir {
            Some(folder) if folder.is_dir() => Ok(folder.clone()),
            Some(folder) => Err(Error::usage(format!("--temp-dir {} is not a folder", folder.display()))),
            None => Ok(std::env::temp_dir()),
        }
    }
}

fn memory_allowed() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let container = system.process(pid).and_then(|process| process.cgroup_limits());
    Some(container.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}

/// Reads `512MB`, `2GiB` or `1.5g`. A lone letter is binary, as in Spark and Docker.
pub(crate) fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let scale = match unit {
        "" | "b" => Some(1.0),
        _ => unit.chars().next().and_then(|prefix| "kmgt".find(prefix)).and_then(|index| match &unit[1..] {
            "b" => Some(1000f64.powi(index as i32 + 1)),
            "" | "i" | "ib" => Some(1024f64.powi(index as i32 + 1)),
            _ => None,
        }),
    };
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => Ok((number * scale) as u64),
        _ => Err(Error::usage(format!("{} is not a size; write it like 512MB or 2GiB", quoted(text)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_decimal_or_binary() {
        let sizes = ["512MB", "2GiB", "1.5g", "64 mb", "100"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [512_000_000, 2 << 30, 3 << 29, 64_000_000, 100]);
        assert!(["", "lots", "-1GB", "1XB", "1é", "1mé"].iter().all(|text| parse_size(text).is_err()));
    }
}
