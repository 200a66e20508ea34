//! Guesses where in one table the rows are that the other has at some position.
//!
//! A wrong guess only leaves more rows over.

use std::collections::HashMap;

use crate::plan::{SIDES, SOURCE, TARGET};

const MOST_LANDMARKS: usize = 8192;

pub(super) struct Alignment {
    /// The furthest pair of ticks at which both tables are known to have the same key.
    known: [f64; 2],
    /// The target's ticks for each of the source's, where the tables are in step.
    slope: f64,
    /// A sample of the keys that were passed while the place was lost, by hash, each with its side and tick.
    /// Meeting one on the other side shows how far apart the tables are, even if that is further than a window reaches.
    landmarks: HashMap<u64, (usize, f64)>,
    /// A key is a landmark if its hash has none of these bits.
    pub landmark_mask: u64,
}

impl Alignment {
    pub fn new(ticks_per_row: [f64; 2]) -> Self {
        let slope = ticks_per_row[TARGET] / ticks_per_row[SOURCE];
        Self { known: [0.0; 2], slope, landmarks: HashMap::new(), landmark_mask: 15 }
    }

    /// The other side's tick that goes with this one of `side`.
    pub fn across(&self, side: usize, tick: f64) -> f64 {
        self.known[1 - side] + (tick - self.known[side]) * if side == SOURCE { self.slope } else { 1.0 / self.slope }
    }

    /// Learns that both tables have one key at these ticks, after `in_step` ticks of each that went together.
    pub fn learn(&mut self, ticks: [f64; 2], in_step: [f64; 2]) {
        // A block that was moved lies behind on one side, and says nothing of the rows to come.
        if SIDES.iter().all(|&side| ticks[side] >= self.known[side]) {
            self.known = ticks;
            if in_step.iter().all(|&ticks| ticks > 0.0) {
                self.slope = in_step[TARGET] / in_step[SOURCE];
            }
        }
    }

    pub fn pass_landmark(&mut self, side: usize, hash: u64, tick: f64) {
        match self.landmarks.remove(&hash) {
            Some((other, there)) if other != side => {
                self.learn(if side == SOURCE { [tick, there] } else { [there, tick] }, [0.0; 2])
            }
            _ if hash & self.landmark_mask == 0 => drop(self.landmarks.insert(hash, (side, tick))),
            _ => {}
        }
        if self.landmarks.len() > MOST_LANDMARKS {
            self.landmark_mask = self.landmark_mask << 1 | 1;
            self.landmarks.retain(|hash, _| hash & self.landmark_mask == 0);
        }
    }
}
