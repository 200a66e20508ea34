//! Job files: spark-data-test's configuration, with fields of our own.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::Value;
use serde_json::value::RawValue;

use super::object::{JsonObject, names, reading_options, scalar, scalars_by_name, text};
use super::params::{PARAMS, read_rules};
use super::{Dataset, Job};
use crate::error::{Error, Result};
use crate::input::{Input, local_path};
use crate::output::{FolderNames, check_local};
use crate::report::{Output, OutputFile};
use crate::rules::parse_amount;
use crate::value::json::{Members, members};
use crate::wording::quoted;

const TEST_PARAMS: [&str; 2] = ["difference_tolerance", "difference_margin"];
const INPUT: [&str; 3] = ["path", "file_format", "spark_options"];
const OUTPUT: &[&str] = &[
    "output_dir",
    "output_file_format",
    "spark_options",
    "no_of_partitions",
    "only_differences",
    "html",
    "markdown",
    "junit",
];
/// The value of `tables` for a set that stands for the tables which the job does not list.
pub(super) const OTHER_TABLES: &str = "others";
const OPTIONS: &str = "an object of options";

pub(super) fn parse(json: &str) -> Result<Job> {
    let value: Value = serde_json::from_str(json)
        .map_err(|cause| Error::usage(format!("it is not valid JSON: {cause}")).caused_by(cause))?;
    if let Some(name) = repeated_field(json.trim()) {
        return Err(Error::usage(format!("the field {} appears twice in one object", quoted(&name))));
    }
    let output_config = value.get("output_config").filter(|own| !own.is_null()).cloned();
    let mut job = JsonObject::new("the job".into(), value, &["job_name", "dataset_configs", "output_config"])?;
    let name = job.required("job_name", "a name", text)?;
    let configs = job.required("dataset_configs", "a list of one or more datasets", |value| {
        value.as_array().filter(|list| !list.is_empty()).cloned()
    })?;
    let (mut datasets, mut seen) = (Vec::new(), HashSet::new());
    for (index, config) in configs.into_iter().enumerate() {
        let mut config = JsonObject::new(
            format!("dataset_configs[{index}]"),
            config,
            &["params", "source_config", "target_config"],
        )?;
        let mut params = config.required_object("params", PARAMS)?;
        let kind = |value: &Value| {
            value.as_bool().map(|is_set| (is_set, false)).or((value == OTHER_TABLES).then_some((true, true)))
        };
        let (is_set, is_for_others) = params.optional("tables", "true, false or \"others\"", kind)?.unwrap_or_default();
        let mut side = |field: &str| input(config.required_object(field, &INPUT)?, is_set);
        let inputs = ["source_config", "target_config"].map(&mut side);
        let dataset = Dataset { is_for_others, ..dataset(params, is_set, inputs)? };
        if !seen.insert(dataset.name.clone()) {
            let name = quoted(&dataset.name);
            return Err(Error::usage(format!("two of the dataset_configs have the dataset_name {name}")));
        }
        datasets.push(dataset);
    }
    let (mut tables, mut renderings) = (None, Vec::new());
    if let Some(mut config) = job.object("output_config", OUTPUT)? {
        renderings = files(&mut config, &[OutputFile::Html, OutputFile::Markdown, OutputFile::Junit])?;
        // A job may ask for those files alone.
        if renderings.is_empty() || config.has("output_dir") {
            tables = Some(output(config, &name)?);
        }
    }
    Ok(Job { renderings, output_config, ..Job::new(Some(name), datasets, tables) })
}

/// The files of these kinds that the fields ask for.
fn files(fields: &mut JsonObject, kinds: &[OutputFile]) -> Result<Vec<(OutputFile, PathBuf)>> {
    let mut files = Vec::new();
    for &kind in kinds {
        files.extend(fields.optional(kind.field(), "a path", text)?.map(|path| (kind, local_path(&path))));
    }
    Ok(files)
}

/// Finds a field that appears twice in one object. `serde_json` keeps only the last, which could drop a dataset or a
/// key.
fn repeated_field(json: &str) -> Option<String> {
    let Ok((Members(members), _)) = members(json) else {
        return serde_json::from_str::<Vec<&RawValue>>(json).ok()?.iter().find_map(|item| repeated_field(item.get()));
    };
    let mut seen = HashSet::new();
    members
        .iter()
        .find_map(|(name, value)| if seen.insert(name) { repeated_field(value) } else { Some(name.to_string()) })
}

/// One dataset, from its `params`. A mistake there is reported before one in the inputs.
fn dataset(mut fields: JsonObject, is_set: bool, [source, target]: [Result<Input>; 2]) -> Result<Dataset> {
    let name = fields.required("dataset_name", "a name", text)?;
    let keys = fields.required("primary_keys", "a list of column names, or [] for no key", names)?;
    let mut rules = read_rules(&mut fields)?;
    if let Some(mut test) = fields.object("test_params", &TEST_PARAMS)? {
        for field in TEST_PARAMS {
            let Some(amount) = test.optional(field, "a number", scalar)? else { continue };
            let place = test.place_of(field);
            let parsed = parse_amount(&amount).map_err(|error| error.within(&place))?;
            match &rules.tolerance.general {
                _ if parsed.is_zero() => {}
                Some(other) if parse_amount(other).ok() != Some(parsed) => {
                    return Err(Error::usage(format!(
                        "{place} is {amount}, but the tolerance is also given as {other}; keep one"
                    )));
                }
                _ => rules.tolerance.set(None, &amount),
            }
        }
    }
    let may_bring_key = [&source, &target].iter().any(|input| input.as_ref().is_ok_and(Input::is_database));
    rules
        .check(is_set || may_bring_key || !keys.is_empty())
        .map_err(|error| error.within(format!("dataset {}", quoted(&name))))?;
    let row_files = files(&mut fields, &[OutputFile::ChangedRows, OutputFile::Patch])?;
    Ok(Dataset {
        checksums: fields.switch("checksums")?,
        secret_file: fields.optional("secret_file", "a path", text)?.map(|path| local_path(&path)),
        row_files,
        patch_options: fields.optional("patch_options", OPTIONS, scalars_by_name)?.unwrap_or_default(),
        is_set,
        ..Dataset::new(name, [source?, target?], keys, rules)
    })
}

/// The tables of a set may differ in format, so it has no default one.
fn input(mut fields: JsonObject, is_set: bool) -> Result<Input> {
    let path = fields.required("path", "a path", text)?;
    let format = fields.optional("file_format", "the name of a format", text)?;
    let options = fields.optional("spark_options", OPTIONS, reading_options)?.unwrap_or_default();
    let has_dialect = options.iter().any(|(name, _)| name.trim().eq_ignore_ascii_case("dialect"));
    let format = format.or_else(|| (!has_dialect && !is_set).then(|| "parquet".into()));
    let mut input = format.iter().fold(Input::path(local_path(&path)), |input, format| input.option("format", format));
    input.options.extend(options);
    input.in_job = true;
    Ok(input)
}

fn output(mut fields: JsonObject, job_name: &str) -> Result<Output> {
    let folder: PathBuf = local_path(&fields.required("output_dir", "a path", text)?);
    check_local(&folder).map_err(|error| error.within("output_config.output_dir"))?;
    let mut output = Output::new(folder.join(FolderNames::default().claim(job_name)))
        .max_files(
            fields
                .optional("no_of_partitions", "a whole number", Value::as_i64)?
                .map_or(0, |count| count.max(0) as usize),
        )
        .only_differences(fields.switch("only_differences")?);
    if let Some(format) =
        fields.optional("output_file_format", "parquet, csv or json", |value| value.as_str()?.parse().ok())?
    {
        output.format = format;
    }
    output.options = fields.optional("spark_options", OPTIONS, scalars_by_name)?.unwrap_or_default();
    Ok(output)
}
