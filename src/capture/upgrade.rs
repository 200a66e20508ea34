//! Brings the manifest of an earlier format up to date. The tables are the same in every format.

use super::manifest::{Day, Load, Manifest, Setup};
use super::tables::Stored;
use crate::cell::Vector;
use crate::error::Result;
use crate::input::Scan;

impl Stored<'_> {
    /// The manifest as this release would have written it, as far as that can be known.
    pub fn upgraded(&self) -> Result<Manifest> {
        let mut manifest = self.manifest.clone();
        if manifest.format_version > 1 {
            return Ok(manifest);
        }
        // Format 1 has an entry for each load, and the columns and rules of the latest date alone.
        manifest.setups = vec![Setup::new(&self.manifest.settings, &self.columns)];
        manifest.loads.clear();
        for days in self.manifest.loads.chunk_by(|a, b| a.load.date == b.load.date) {
            let mut load = days[1..].iter().fold(days[0].load.clone(), |earlier, day| day.load.clone().after(&earlier));
            if days.len() > 1 {
                load.set_counts(self.counts_in_history(&load)?);
            }
            let has_later_setup = load.date != self.manifest.latest_date();
            manifest.loads.push(Day { load, setup: 0, has_later_setup });
        }
        manifest.count_unchanged();
        Ok(manifest)
    }

    /// Inserted, updated and deleted.
    pub fn counts_in_history(&self, load: &Load) -> Result<[u64; 3]> {
        let (table, operation, runtime) = (self.history(&[&load.date], &[])?, [0], self.runtime);
        table.prepare(&operation, runtime)?;
        let scan = Scan::new(&table, &operation, None, runtime);
        let shares = runtime.on_each_thread(|| {
            let mut counts = [0; 3];
            scan.read(|batch, _| {
                let letters = Vector::new(&batch.columns[0])?;
                let places = (0..batch.rows).filter_map(|row| "IUD".find(letters.text(row)?));
                places.for_each(|place| counts[place] += 1);
                Ok(())
            })?;
            Ok(counts)
        })?;
        Ok([0, 1, 2].map(|place| shares.iter().map(|counts| counts[place]).sum()))
    }
}
