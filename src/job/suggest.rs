//! Writes a run as a job file, with the rules that its explanations suggest.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::dataset::{Compared, Context, Dataset, Reading};
use super::file::OTHER_TABLES;

use super::record::is_sql;
use crate::engine::Timings;
use crate::error::{Error, Result};
use crate::input::{Format, Input, names_a_secret};
use crate::options::Options;
use crate::plan::SIDES;
use crate::report::DatasetFiles;
use crate::rules::Rules;

/// The text of a job file.
pub(super) fn job_file(name: &str, datasets: Vec<Value>, output_config: Option<Map<String, Value>>) -> String {
    let mut job = json!({"job_name": name, "dataset_configs": datasets});
    if let Some(config) = output_config {
        job["output_config"] = config.into();
    }
    format!("{job:#}\n")
}

/// One dataset of the job file.
pub(super) struct Suggestion {
    dataset: Dataset,
}

impl Suggestion {
    pub fn of(dataset: &Dataset) -> Result<Self> {
        let copy = dataset.repeated();
        let dataset =
            copy.ok_or_else(|| Error::usage("a job file can be suggested only for inputs that have a path"))?;
        Ok(Self { dataset })
    }

    /// The entry of a dataset that was not compared. It stays in the job, which would otherwise pass without it.
    pub fn unchanged(self) -> Value {
        let reading = |input: &Input| Reading { format: input.likely_format(), separator: None, can_be_repeated: true };
        self.config(&self.dataset.inputs.each_ref().map(reading))
    }

    /// The entry of a set, by which the job notices a table that it does not list. Its name is none of those `taken`.
    pub fn for_other_tables(mut self, taken: &HashSet<&str>) -> Value {
        while taken.contains(&*self.dataset.name) {
            self.dataset.name.push('_');
        }
        let reading = || Reading { format: Format::named("csv"), ..Reading::default() };
        let mut config = self.config(&[reading(), reading()]);
        let picks = &self.dataset.picks;
        config["params"]["tables"] = if picks.is_empty() { OTHER_TABLES.into() } else { json!({OTHER_TABLES: picks}) };
        for (field, input) in ["source_config", "target_config"].into_iter().zip(&self.dataset.inputs) {
            config[field]["file_format"] = json!(input.given("format"));
        }
        config
    }

    /// The entry with the likely renames and the remedies.
    pub fn complete(mut self, compared: &mut Compared, context: Context, timings: &mut Timings) -> Result<Value> {
        let (mut remedies, report, dataset) = (compared.remedies.clone(), &mut compared.report, &mut self.dataset);
        dataset.keys.extend(report.found_key.iter().flat_map(|found| found.columns.clone()));
        let report = if let Some(keyed) = &mut report.by_found_key { keyed } else { report };
        let renames = report.likely_renames.iter().map(|rename| (rename.source.clone(), rename.target.clone()));
        dataset.rules.renames.extend(renames);
        if !compared.readings.iter().all(|reading| reading.can_be_repeated) {
            report.notes.push(
                "an input is a pipe, so the suggested job needs its path, and has no rules for renamed columns".into(),
            );
        } else if let Some(renamed) = dataset.repeated().filter(|_| !report.likely_renames.is_empty()) {
            let renamed = Dataset {
                files: DatasetFiles { secret_file: renamed.files.secret(), ..DatasetFiles::default() },
                ..renamed
            };
            let again = renamed.compare(Context { publishers: &[], has_page: false, ..context }, timings)?;
            let news: Vec<_> = again.report.notes.into_iter().filter(|note| !report.notes.contains(note)).collect();
            report.notes.extend(news);
            report.suggested_flags.truncate(report.likely_renames.len());
            report.suggested_flags.extend(again.report.suggested_flags);
            remedies = again.remedies;
        }
        let may_show_value = |input: &Input| {
            let path = input.shown(false);
            dataset.rules.masked_path(&path) != path || input.options.iter().any(|(name, value)| is_sql(name, value))
        };
        if dataset.rules.with_shown_filters() != dataset.rules
            || dataset.rules.redacts() && dataset.inputs.iter().any(may_show_value)
        {
            report.notes.push(
                "the suggested job lacks whatever could show a masked value; fill in its filters, queries and paths"
                    .into(),
            );
        }
        let has_secret = |input: &Input| {
            input.as_path().is_some_and(|path| path.to_string_lossy() != input.shown(false))
                || input.options.iter().any(|(name, _)| may_be_secret(name))
        };
        if dataset.inputs.iter().any(has_secret) {
            report.notes.push(
                "the suggested job has no password or token; PGPASSWORD or MYSQL_PWD can give a database's".into(),
            );
        }
        let mut options = dataset.inputs.each_ref().map(|input| input.options.clone());
        dataset.rules = remedies.iter().fold(dataset.rules.clone(), |rules, remedy| remedy.apply(rules, &mut options));
        dataset.inputs.iter_mut().zip(options).for_each(|(input, options)| input.options = options);
        compared.report.notes.extend(compared.report.by_found_key.iter_mut().flat_map(|keyed| keyed.notes.drain(..)));
        Ok(self.config(&compared.readings))
    }

    fn config(&self, readings: &[Reading; 2]) -> Value {
        let Dataset { name, inputs, keys, rules, files, .. } = &self.dataset;
        let own = [("dataset_name".into(), json!(name)), ("primary_keys".into(), json!(keys))];
        let params: Map<_, _> =
            own.into_iter().chain(rules.with_shown_filters().to_json()).chain(files.to_json()).collect();
        let [source, target] = SIDES.map(|side| input_config(&inputs[side], &readings[side], rules));
        json!({"params": params, "source_config": source, "target_config": target})
    }
}

fn may_be_secret(option: &str) -> bool {
    names_a_secret(option) || option.trim().eq_ignore_ascii_case("url")
}

/// One side's entry in the job. A job reads CSV with Spark's defaults, so the command's are spelled out.
fn input_config(input: &Input, reading: &Reading, rules: &Rules) -> Value {
    let is_named = |name: &str, wanted: &str| name.trim().eq_ignore_ascii_case(wanted);
    let given =
        |wanted: &[&str]| input.options.iter().rfind(|(name, _)| wanted.iter().any(|wanted| is_named(name, wanted)));
    let mut options = Map::new();
    if reading.format.is_some_and(Format::is_delimited) && given(&["dialect"]).is_none() && !input.in_job {
        let no_escape = given(&["quote"]).map_or("\"", |(_, quote)| quote);
        let by_format = if reading.format.is_some_and(|format| format.name == "tsv") { "\t" } else { "," };
        let defaults = [
            (&["header", "columns"][..], "true"),
            (&["sep", "delimiter"], reading.separator.as_deref().unwrap_or(by_format)),
            (&["escape"], no_escape),
        ];
        let missing = defaults.into_iter().filter(|(names, _)| given(names).is_none());
        options.extend(missing.map(|(names, value)| (names[0].into(), value.into())));
    }
    let (null_values, others): (Vec<_>, Vec<_>) =
        input.options.iter().partition(|(name, _)| is_named(name, "nullValue"));
    let own = others.into_iter().filter(|(name, _)| !is_named(name, "format") && !may_be_secret(name));
    let own = own.filter(|(name, value)| !is_named(name, "endpoint") || !value.contains(['@', '?']));
    options.extend(
        own.map(|(name, value)| {
            (name.clone(), if rules.redacts() && is_sql(name, value) { "…" } else { value }.into())
        }),
    );
    match null_values[..] {
        [] => None,
        [(name, only)] => options.insert(name.clone(), only.as_str().into()),
        _ => options.insert("nullValue".into(), null_values.iter().map(|(_, value)| value.as_str()).collect()),
    };
    json!({"path": rules.masked_path(&input.shown(false)), "file_format": reading.format.map(|format| format.name), "spark_options": options})
}
