//! Guesses where in one table the rows are that the other has at some position.
//!
//! A wrong guess only leaves more rows over.

use std::collections::HashMap;

use crate::plan::{SIDES, SOURCE, TARGET};

const MOST_LANDMARKS: usize = 8192;

pub(super) struct Alignment {
    /// The furthest pair of positions at which both tables are known to have the same key.
    known: [f64; 2],
    /// The target's positions for each of the source's, where the tables are in step.
    slope: f64,
    /// A sample of the keys that were passed while the place was lost, by hash, each with its side and position.
    /// Meeting one on the other side shows how far apart the tables are, even if that is further than a window reaches.
    landmarks: HashMap<u64, (usize, f64)>,
    /// A key is a landmark if its hash has none of these bits.
    pub landmark_mask: u64,
}

impl Alignment {
    pub fn new(positions_per_row: [f64; 2]) -> Self {
        let slope = positions_per_row[TARGET] / positions_per_row[SOURCE];
        Self { known: [0.0; 2], slope, landmarks: HashMap::new(), landmark_mask: 15 }
    }

    /// The other side's position that goes with this one of `side`.
    pub fn across(&self, side: usize, position: f64) -> f64 {
        self.known[1 - side]
            + (position - self.known[side]) * if side == SOURCE { self.slope } else { 1.0 / self.slope }
    }

    /// Learns that both tables have one key at these positions, after `in_step` positions of each that went together.
    pub fn learn(&mut self, positions: [f64; 2], in_step: [f64; 2]) {
        // A block that was moved lies behind on one side, and says nothing of the rows to come.
        if SIDES.iter().all(|&side| positions[side] >= self.known[side]) {
            self.known = positions;
            if in_step.iter().all(|&positions| positions > 0.0) {
                self.slope = in_step[TARGET] / in_step[SOURCE];
            }
        }
    }

    pub fn pass_landmark(&mut self, side: usize, hash: u64, position: f64) {
        match self.landmarks.remove(&hash) {
            Some((other, there)) if other != side => {
                self.learn(if side == SOURCE { [position, there] } else { [there, position] }, [0.0; 2])
            }
            _ if hash & self.landmark_mask == 0 => drop(self.landmarks.insert(hash, (side, position))),
            _ => {}
        }
        if self.landmarks.len() > MOST_LANDMARKS {
            self.landmark_mask = self.landmark_mask << 1 | 1;
            self.landmarks.retain(|hash, _| hash & self.landmark_mask == 0);
        }
    }
}
