//! Job files: spark-data-test's configuration, with fields of our own.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Number, Value};

use super::{Dataset, Job};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::options::{Options, names, scalar};
use crate::output::{FolderNames, OutputFormat, check_local};
use crate::report::{DatasetFiles, Output, Renderings};
use crate::rules::{Rules, parse_amount};
use crate::wording::{column_list, nearest, quoted};

/// The value of `tables` for a set that stands for the tables which the job does not list.
pub(super) const OTHER_TABLES: &str = "others";

#[derive(Deserialize)]
struct JobFile {
    job_name: String,
    dataset_configs: Vec<DatasetConfig>,
    output_config: Option<Fields>,
    #[serde(flatten)]
    rest: Fields,
}

#[derive(Deserialize)]
struct DatasetConfig {
    params: Params,
    source_config: InputConfig,
    target_config: InputConfig,
    #[serde(flatten)]
    rest: Fields,
}

#[derive(Deserialize)]
struct Params {
    dataset_name: String,
    primary_keys: Value,
    tables: Option<Value>,
    test_params: Option<Fields>,
    /// The declared options.
    #[serde(flatten)]
    rest: Fields,
}

#[derive(Deserialize)]
struct InputConfig {
    path: String,
    file_format: Option<String>,
    spark_options: Option<Fields>,
    #[serde(flatten)]
    rest: Fields,
}

/// An object in which no name comes twice. `serde_json` would keep the last, which could drop a rule.
#[derive(Default, Serialize)]
struct Fields(Map<String, Value>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a name appears twice in one object")]
enum Field {
    Object(Fields),
    List(Vec<Value>),
    Text(String),
    Number(Number),
    Switch(Option<bool>),
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some((name, field)) = map.next_entry::<String, Field>()? {
            if self.0.insert(name.clone(), serde_json::json!(field)).is_some() {
                return Err(A::Error::custom(format!("duplicate field {}", quoted(&name))));
            }
        }
        Ok(self)
    }
}

impl Fields {
    /// Refuses what is left, but for comments. It may be a rule that someone counts on, such as a mask.
    fn finish(self, place: &str, known: &[impl AsRef<str>]) -> Result<()> {
        let is_comment = |name: &str| ["comment", "description"].contains(&name) || name.starts_with(['_', '$']);
        let Some(name) = self.0.keys().find(|name| !is_comment(name)) else { return Ok(()) };
        let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
        let near = nearest(name, known.iter().map(AsRef::as_ref))
            .filter(|&(near, edits)| edits <= (near.len() / 4).min(3) || bare(near) == bare(name));
        let advice = near
            .map_or("if it is a comment, start its name with _".into(), |(near, _)| format!("did you mean {near}?"));
        Err(Error::usage(format!("{place} has no field {}; {advice}", quoted(name))))
    }
}

pub(super) fn parse(json: &str) -> Result<Job> {
    let mut text = serde_json::Deserializer::from_str(json);
    let file: JobFile = serde_path_to_error::deserialize(&mut text)
        .map_err(|cause| Error::usage(cause.to_string()).caused_by(cause.into_inner()))?;
    text.end().map_err(Error::usage)?;
    file.rest.finish("the job", &["output_config"])?;
    let configs = file.dataset_configs.into_iter().enumerate();
    let datasets = configs
        .map(|(index, config)| dataset(config, &format!("dataset_configs[{index}]")))
        .collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    if let Some(name) = datasets.iter().map(|own| &own.name).find(|name| name.is_empty() || !seen.insert(*name)) {
        return Err(Error::usage(format!(
            "each of the dataset_configs needs a dataset_name of its own, and {} is not",
            quoted(name)
        )));
    }
    if datasets.is_empty() || file.job_name.is_empty() {
        return Err(Error::usage("a job needs a job_name, and one or more dataset_configs"));
    }
    let subfolder = FolderNames::default().claim(&file.job_name);
    let mut job = Job::new(Some(file.job_name), datasets);
    if let Some(mut fields) = file.output_config {
        let place = "output_config";
        job.output_config = Some(fields.0.clone());
        let output = Output::take_from(&mut fields.0, place)?;
        job.renderings = Renderings::take_from(&mut fields.0, place)?;
        fields.finish(place, &[Output::field_names(), Renderings::field_names()].concat())?;
        output
            .format
            .iter()
            .try_for_each(|name| name.parse::<OutputFormat>().map(drop))
            .map_err(|error| error.within("output_config.output_file_format"))?;
        check_local(&output.root()).map_err(|error| error.within("output_config.output_dir"))?;
        match output.folder {
            Some(_) => job.output = Some(Output { folder: Some(output.root().join(subfolder)), ..output }),
            None if job.renderings.files().is_empty() => {
                return Err(Error::usage("output_config.output_dir is missing"));
            }
            None => {}
        }
    }
    Ok(job)
}

fn dataset(config: DatasetConfig, place: &str) -> Result<Dataset> {
    config.rest.finish(place, &["params"])?;
    let Params { dataset_name: name, primary_keys, tables, test_params, mut rest } = config.params;
    let params = format!("{place}.params");
    let wrong = |field: &str, expected: &str| Error::usage(format!("{params}.{field} must be {expected}"));
    let keys = names(&primary_keys).ok_or_else(|| wrong("primary_keys", "a list of column names, or [] for no key"))?;
    let others = tables
        .as_ref()
        .and_then(|own| if own == OTHER_TABLES { Some(&Value::Bool(true)) } else { own.get(OTHER_TABLES) });
    let (is_for_others, tables) = (others.is_some(), others.or(tables.as_ref()).unwrap_or(&Value::Bool(false)));
    let picks = if tables.is_boolean() { Some(Vec::new()) } else { names(tables) };
    let picks = picks.ok_or_else(|| wrong("tables", "true, false, a list of tables or \"others\""))?;
    let is_set = *tables != false;
    let (mut rules, files) = (Rules::take_from(&mut rest.0, &params)?, DatasetFiles::take_from(&mut rest.0, &params)?);
    rest.finish(
        &params,
        &[Rules::field_names(), DatasetFiles::field_names(), vec!["tables".into(), "test_params".into()]].concat(),
    )?;
    if rules.select == ["*"] {
        rules.select.clear();
    }
    add_tolerance(test_params.unwrap_or_default(), &format!("{params}.test_params"), &mut rules)?;
    let source = input(config.source_config, &format!("{place}.source_config"), is_set)?;
    let target = input(config.target_config, &format!("{place}.target_config"), is_set)?;

    rules.check().map_err(|error| error.within(format!("dataset {}", quoted(&name))))?;
    Ok(Dataset { files, is_set, picks, is_for_others, ..Dataset::new(name, [source, target], keys, rules) })
}

/// Takes spark-data-test's tolerance, under either of its names. 0 is none.
fn add_tolerance(mut fields: Fields, place: &str, rules: &mut Rules) -> Result<()> {
    let known = ["difference_tolerance", "difference_margin"];
    for (field, value) in
        known.into_iter().filter_map(|field| Some((field, fields.0.remove(field).filter(|own| !own.is_null())?)))
    {
        let amount = scalar(&value).unwrap_or_default();
        let parsed = parse_amount(&amount).map_err(|error| error.within(format!("{place}.{field}")))?;
        match &rules.tolerance.general {
            _ if parsed.is_zero() => {}
            Some(other) if parse_amount(other).ok() != Some(parsed) => {
                return Err(Error::usage(format!(
                    "{place}.{field} is {amount}, but the tolerance is also given as {other}; keep one"
                )));
            }
            _ => rules.tolerance.general = Some(amount),
        }
    }
    fields.finish(place, &known)
}

/// The tables of a set may differ in format, so it has no default one.
fn input(config: InputConfig, place: &str, is_set: bool) -> Result<Input> {
    config.rest.finish(place, &["file_format", "spark_options"])?;
    let (mut input, options) = (Input::path(config.path), config.spark_options.unwrap_or_default().0);
    for (name, value) in options.iter().filter(|(name, value)| !value.is_null() && !name.starts_with(['_', '$'])) {
        let values = match (name.trim().to_ascii_lowercase().as_str(), value) {
            ("nullvalue", Value::Array(items)) => items.iter().map(scalar).collect(),
            ("columns", Value::Array(_)) => names(value).map(|names| vec![column_list(names)]),
            _ => scalar(value).map(|text| vec![text]),
        };
        // The value may be a secret.
        let values =
            values.ok_or_else(|| Error::usage(format!("{place}.spark_options: {} must be text", quoted(name))))?;
        input.options.extend(values.into_iter().map(|value| (name.clone(), value)));
    }
    let format = config.file_format.or_else(|| (input.given("dialect").is_none() && !is_set).then(|| "parquet".into()));
    input.options.splice(..0, format.map(|format| ("format".into(), format)));
    input.in_job = true;
    Ok(input)
}
