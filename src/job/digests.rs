//! Compares a pair of tables of which one or both are there only as fingerprint files.

use super::dataset::{Compared, Context, Dataset, Reading, fill};
use super::record;
use crate::engine::{Sink, Timings};
use crate::error::{Error, Result};
use crate::exception::Exception;
use crate::explain::{Cause, Explainer};
use crate::fingerprint::Digests;
use crate::plan::SIDES;
use crate::report::{Checksum, DatasetSink};

impl Dataset {
    pub(super) fn compare_digests(self, context: Context, timings: &mut Timings) -> Result<Compared> {
        let (mut report, Self { name, inputs, keys, rules, files, .. }) = (self.outline(), self);
        let (checksums, row_files, secret_file) = (files.checksums, files.of_rows(), files.secret());
        let Context { runtime, mask, publishers } = context;
        if let Some((kind, _)) = row_files.first() {
            return Err(Error::usage(format!("{} needs both tables' values, which a fingerprint lacks", kind.flag())));
        }
        rules.check(true)?;

        let [source, target] =
            inputs.each_ref().map(|input| input.local_path().map(|path| path.canonicalize().unwrap_or(path)));
        report.add((source == target).then(Exception::same_table).into_iter().collect());
        runtime.progress.begin("opening the inputs", 0.0);
        let digests =
            timings.measure("open", || Digests::open(inputs, &keys, &rules, secret_file.as_deref(), runtime))?;

        let keys_alone = digests.plan.keys_alone();
        let mut run = || {
            let explainer = Explainer::new(&keys_alone, mask, runtime);
            let outputs = publishers.iter().filter_map(|publisher| publisher.sink(&name, &keys_alone).transpose());
            let outputs: Vec<Box<dyn DatasetSink>> = outputs.collect::<Result<_>>()?;
            let mut sinks: Vec<&dyn Sink> = vec![&explainer];
            sinks.extend(outputs.iter().map(|sink| &**sink as &dyn Sink));
            let (outcome, files) = digests.compare(&sinks, timings, runtime)?;
            if outcome.rows == [0, 0] && rules.has_filter() {
                return Err(Error::usage("the filter leaves no row, and the fingerprint has none; check its values"));
            }
            for (side, (own, file)) in
                [&mut report.sides.source, &mut report.sides.target].into_iter().zip(files).enumerate()
            {
                digests.table(side).map(|table| record::complete(own, table, checksums, runtime)).transpose()?;
                if let Some((bytes, blake3)) = file {
                    (own.format, own.files, own.bytes) = (Some("fingerprint".into()), Some(1), Some(bytes));
                    own.checksums.extend(checksums.then(|| Checksum { path: own.path.clone(), bytes, blake3 }));
                }
            }
            let explanation = timings.measure("explain", || explainer.conclude(outcome.rows))?;
            outputs.into_iter().try_for_each(|sink| sink.finish(timings)).map(|()| (outcome, explanation))
        };
        let discard = || publishers.iter().try_for_each(|publisher| publisher.discard_dataset());
        let (outcome, mut explanation) = run().or_else(|error| discard().and(Err(error)))?;

        // What is said of keys would be said of their digests.
        if digests.has_secret() {
            (explanation.hints, explanation.notes) = Default::default();
            explanation
                .unpaired
                .iter_mut()
                .for_each(|rows| (rows.key_range, rows.where_range, rows.location) = (None, None, None));
        }
        let causes = |&count: &u64| {
            Vec::from_iter((count > 0).then(|| Cause::unexplained(count, "a fingerprint has no values")))
        };
        explanation.causes = outcome.tally.different.iter().map(causes).collect();
        explanation.causes.resize(digests.plan.values.len(), Vec::new());
        report.add(digests.plan.remarks.clone());
        fill(&mut report, &digests.plan, &outcome, explanation);
        report.columns.iter_mut().for_each(|column| column.is_counted = digests.has_cells());
        if outcome.tally.changed > 0 && !digests.has_cells() {
            report.hints.push("to see which columns changed, make the fingerprint with --cells".into());
        }
        report.rules = digests.rules.flags();
        report.judge();
        let reading = |side: usize| digests.table(side).map_or(Reading::default(), Reading::of);
        Ok(Compared { report, remedies: Vec::new(), readings: SIDES.map(reading) })
    }
}
