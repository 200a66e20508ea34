//! Writes a comparison as a job file, with the rules that its explanation suggests.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::dataset::{Compared, Context, Dataset, Reading};
use super::params::rules_to_json;
use crate::engine::Timings;
use crate::error::{Error, Result};
use crate::input::{Format, Input};
use crate::plan::SIDES;
use crate::rules::Rules;

pub(super) struct Suggestion {
    name: String,
    paths: [PathBuf; 2],
    options: [Vec<(String, String)>; 2],
    keys: Vec<String>,
    rules: Rules,
}

impl Suggestion {
    pub fn of(dataset: &Dataset) -> Result<Self> {
        let [Some(source), Some(target)] = dataset.inputs.each_ref().map(Input::as_path) else {
            return Err(Error::usage("a job file can be suggested only for inputs that have a path"));
        };
        let options = dataset.inputs.each_ref().map(|input| input.options.clone());
        Ok(Self {
            name: dataset.name.clone(),
            paths: [source.into(), target.into()],
            options,
            keys: dataset.keys.clone(),
            rules: dataset.rules.clone(),
        })
    }

    /// The text of the job file.
    pub fn complete(mut self, compared: &mut Compared, context: Context, timings: &mut Timings) -> Result<String> {
        let (mut remedies, report) = (compared.remedies.clone(), &mut compared.report);
        self.rules
            .renames
            .extend(report.likely_renames.iter().map(|rename| (rename.source.clone(), rename.target.clone())));
        let can_be_repeated = compared.readings.iter().all(|reading| reading.can_be_repeated);
        if !can_be_repeated {
            report.notes.push(
                "an input is a pipe, so the suggested job needs its path, and has no rules for renamed columns".into(),
            );
        } else if !report.likely_renames.is_empty() {
            let inputs = SIDES.map(|side| {
                self.options[side]
                    .iter()
                    .fold(Input::path(&self.paths[side]), |input, (name, value)| input.option(name, value))
            });
            let renamed = Dataset::new(self.name.clone(), inputs, self.keys.clone(), self.rules.clone());
            context.runtime.progress.begin_dataset(0, 1);
            let again = renamed.compare(Context { publishers: &[], ..context }, timings)?;
            let news: Vec<_> = again.report.notes.into_iter().filter(|note| !report.notes.contains(note)).collect();
            report.notes.extend(news);
            report.suggested_flags.truncate(report.likely_renames.len());
            report.suggested_flags.extend(again.report.suggested_flags);
            remedies = again.remedies;
        }
        self.rules = remedies.iter().fold(self.rules, |rules, remedy| remedy.apply(rules, &mut self.options));

        let [source, target] = SIDES.map(|side| self.input_config(side, &compared.readings[side]));
        let config = json!({"params": self.params(), "source_config": source, "target_config": target});
        let mut job = json!({"job_name": self.name, "dataset_configs": [config]});
        if let Some(output) = context.output {
            let format = format!("{:?}", output.format).to_lowercase();
            job["output_config"] = json!({"output_dir": output.folder.to_string_lossy(), "output_file_format": format});
        }
        Ok(format!("{job:#}\n"))
    }

    /// One side's entry in the job. A job reads CSV with Spark's defaults, so ours are spelled out.
    fn input_config(&self, side: usize, reading: &Reading) -> Value {
        let given = |wanted: &[&str]| {
            self.options[side]
                .iter()
                .rfind(|(name, _)| wanted.iter().any(|wanted| name.trim().eq_ignore_ascii_case(wanted)))
        };
        let mut options = Map::new();
        if reading.format.is_some_and(Format::is_delimited) && given(&["dialect"]).is_none() {
            let no_escape = given(&["quote"]).map_or("\"", |(_, quote)| quote);
            let defaults = [
                (&["header", "columns"][..], "true"),
                (&["sep", "delimiter"], reading.separator.as_deref().unwrap_or(",")),
                (&["escape"], no_escape),
            ];
            options.extend(
                defaults
                    .into_iter()
                    .filter(|(names, _)| given(names).is_none())
                    .map(|(names, value)| (names[0].into(), value.into())),
            );
        }
        let (null_values, others): (Vec<_>, Vec<_>) =
            self.options[side].iter().partition(|(name, _)| name.trim().eq_ignore_ascii_case("nullValue"));
        let own = others.into_iter().filter(|(name, _)| !name.trim().eq_ignore_ascii_case("format"));
        options.extend(own.map(|(name, value)| (name.clone(), value.as_str().into())));
        match null_values[..] {
            [] => None,
            [(name, only)] => options.insert(name.clone(), only.as_str().into()),
            _ => options.insert("nullValue".into(), null_values.iter().map(|(_, value)| value.as_str()).collect()),
        };
        json!({"path": self.paths[side].to_string_lossy(), "file_format": reading.format.map(|format| format.name), "spark_options": options})
    }

    fn params(&self) -> Value {
        let own = [("dataset_name".into(), json!(self.name)), ("primary_keys".into(), json!(self.keys))];
        Value::Object(own.into_iter().chain(rules_to_json(&self.rules)).collect())
    }
}
