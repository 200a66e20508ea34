//! When a run began, and what it cost.

use std::time::Instant;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

use crate::engine::Timings;
use crate::runtime::Runtime;

/// What a run cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Stats {
    /// When it began, in UTC, such as `2026-03-01T09:30:00Z`.
    pub started_at: String,
    /// Wall-clock time.
    pub seconds: f64,
    /// The seconds that ran on one thread, or under a lock that all threads need. More cores would not shorten them.
    pub serial_seconds: f64,
    /// Bytes written to scratch files.
    pub spilled_bytes: u64,
    /// Seconds by phase, in the order in which they ran.
    #[serde(serialize_with = "as_map", skip_deserializing)]
    pub phases: Vec<(String, f64)>,
}

impl Stats {
    pub(crate) fn new(start: Start, timings: &Timings, runtime: &Runtime) -> Self {
        let phases = timings.0.iter().map(|&(phase, seconds)| (phase.into(), seconds)).collect();
        let (elapsed, spilled_bytes) = (start.instant.elapsed(), runtime.scratch.spilled_bytes());
        let (seconds, serial_seconds) = (elapsed.as_secs_f64(), runtime.serial_time(elapsed).as_secs_f64());
        Self { started_at: start.to_string(), seconds, serial_seconds, spilled_bytes, phases }
    }
}

/// When a run began, by a clock that is steady and by one that tells the date.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    instant: Instant,
    time: DateTime<Utc>,
}

impl Start {
    pub fn now() -> Self {
        Self { instant: Instant::now(), time: Utc::now() }
    }
}

impl std::fmt::Display for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.time.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

fn as_map<S: serde::Serializer>(phases: &[(String, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(phases.iter().map(|(phase, seconds)| (phase, seconds)))
}
