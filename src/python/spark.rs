//! The functions that the Spark path calls to route rows, and to merge the results of partitions.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::Schema;
use pyo3::prelude::*;
use pyo3_arrow::{PyArray, PyRecordBatch};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Limits, Source, from_json, job_with, merge, raise, to_json};
use crate::cell::Batch;
use crate::engine::group_of;
use crate::error::{Error, Result, catch_panic};
use crate::exception::Remarks;
use crate::input::{OpenOptions, ReadOptions, Scan, Table, has_table_suffix, is_desktop_file, is_marker};
use crate::job::Dataset;
use crate::output::{Mask, check_local};
use crate::plan::{Plan, SOURCE, Shape, TARGET, open_side};
use crate::report::{RenderedFile, ReportTables, Start, Stats};
use crate::row::RowCoder;
use crate::runtime::Runtime;
use crate::value::Column;
use crate::{Output, Report};

/// This differs from the engine's own seeds. Otherwise one Spark partition's keys would crowd into few of the engine's.
const SEED: u64 = u64::MAX;

/// Sends the keys that the engine would pair to one partition, by hashing their canonical form.
#[pyclass(frozen)]
pub(super) struct Router {
    tables: [Table; 2],
    plan: Plan,
    runtime: Runtime,
}

#[pymethods]
impl Router {
    /// Plans the job's first dataset. Only the schemas of the inputs are read.
    #[new]
    fn new(py: Python, config: &str, inputs: [Source; 2], limits: Limits) -> PyResult<Self> {
        let Dataset { inputs: [source, target], keys, rules, .. } =
            job_with(config, vec![inputs])?.datasets.swap_remove(0);
        limits.run(py, |resources| {
            let runtime = Runtime::new(&resources)?;
            let open = |input, side| {
                open_side(input, side, OpenOptions { keys: keys.clone(), ..OpenOptions::default() }, &rules, &runtime)
            };
            let tables = [open(source, SOURCE)?, open(target, TARGET)?];
            let plan = Plan::new(&tables.each_ref().map(Shape::of), &keys, &rules)?;

            Ok(Self { tables, plan, runtime })
        })
    }

    /// The indices of the columns that the comparison reads.
    fn columns(&self, side: usize) -> Vec<usize> {
        self.plan.sides[side].read.clone()
    }

    /// Each row's partition.
    fn route(&self, side: usize, batch: PyRecordBatch, partitions: u32) -> PyResult<PyArray> {
        let batch = batch.into_inner();
        let batch = Batch { columns: batch.columns().to_vec(), rows: batch.num_rows() };
        let routes = catch_panic(Error::internal, || self.routes(side, batch, partitions)).map_err(raise)?;
        Ok(PyArray::from_array_ref(Arc::new(UInt32Array::from(routes))))
    }
}

impl Router {
    fn routes(&self, side: usize, batch: Batch, partitions: u32) -> Result<Vec<u32>> {
        let (plan, mut routes) = (&self.plan, Vec::with_capacity(batch.rows));
        let columns = &plan.sides[side].read[..if plan.is_keyed() { plan.keys.len() } else { plan.paired() }];
        let mut coder = RowCoder::new(plan, side, &self.runtime);
        self.tables[side].decode_batch(batch, columns, &self.runtime, &mut |batch| {
            coder.load(&batch)?;
            let route = |key: &[u8]| xxh3_64_with_seed(key, SEED) as u32 % partitions;
            if plan.pairs_off() {
                coder.make_rows(columns.len());
                routes.extend((0..batch.rows).map(|row| route(&group_of(plan, side, coder.row(row), &mut Vec::new()))));
            } else {
                routes.extend((0..batch.rows).map(|row| route(coder.key(row))));
            }
            Ok(())
        })?;
        Ok(routes)
    }
}

/// Checks a job, and returns its result as far as that is known before anything is read.
#[pyfunction]
pub(super) fn outline(config: &str) -> PyResult<String> {
    let job = job_with(config, Vec::new())?;
    let datasets = job.datasets.iter().map(Dataset::outline).collect();
    let stats = Stats { started_at: Start::now().to_string(), ..Stats::default() };
    to_json(&Report::new(job.name, datasets, job.remarks, stats)).map_err(raise)
}

/// A dataset's result, from its result for empty tables and those of its partitions.
#[pyfunction]
pub(super) fn merged(outline: &str, parts: &str) -> PyResult<String> {
    to_json(&merge::merged(from_json(outline)?, &from_json::<Vec<_>>(parts)?)).map_err(raise)
}

/// The result of a dataset that could not be compared.
#[pyfunction]
pub(super) fn failed(outline: &str, error: String) -> PyResult<String> {
    to_json(&merge::failed(from_json(outline)?, error)).map_err(raise)
}

/// A job's result, with the verdict that its datasets now give.
#[pyfunction]
pub(super) fn concluded(report: &str) -> PyResult<String> {
    let Report { job_name, datasets, notes, stats, .. } = from_json(report)?;
    let mut remarks = Remarks::default();
    remarks.advice = notes;
    to_json(&Report::new(job_name, datasets, remarks, stats)).map_err(raise)
}

/// Refuses a reading option that is not known, or has a wrong value. Returns whether it has an effect on one machine.
#[pyfunction]
pub(super) fn check_option(name: String, value: String) -> PyResult<bool> {
    let has_effect = ReadOptions::known_name(&name).is_some();
    ReadOptions::parse(&[(name, value)], true)
        .map(|_| has_effect)
        .map_err(|error| raise(Error::input(error.to_string())))
}

/// Whether a file's name is not that of a marker or a checksum.
#[pyfunction]
pub(super) fn could_be_data(file: &str) -> bool {
    !is_desktop_file(file) && !is_marker(file) && (!file.starts_with('.') || has_table_suffix(file))
}

/// What one partition of CSV text shows of its columns' types.
#[pyfunction]
pub(super) fn survey(py: Python, source: Source, limits: Limits) -> PyResult<String> {
    let input = source.into_input()?;
    limits.run(py, |resources| {
        let runtime = Runtime::new(&resources)?;
        let table = Table::open(input, OpenOptions::default(), &runtime)?;
        to_json(&table.guess_types(&(0..table.columns.len()).collect::<Vec<_>>(), &runtime)?)
    })
}

/// The rows of a share of a JSON table, and its fields after the `known` ones.
#[pyfunction]
pub(super) fn read_json(
    py: Python,
    source: Source,
    known: &str,
    with_rows: bool,
    limits: Limits,
) -> PyResult<(PyRecordBatch, String)> {
    let (mut input, open_options) =
        (source.into_input()?, OpenOptions { json_fields: from_json(known)?, ..OpenOptions::default() });
    input.in_job = true;
    limits.run(py, |resources| {
        let runtime = Runtime::new(&resources.threads(1))?;
        let table = Table::open(input, open_options, &runtime)?;
        let schema = Arc::new(Schema::new(table.columns.iter().map(Column::to_marked_arrow).collect::<Vec<_>>()));
        let mut batches = Vec::new();
        if with_rows {
            Scan::new(&table, &(0..table.columns.len()).collect::<Vec<_>>(), None, &runtime).read(|batch, _| {
                // A field that the batch lacks has no type yet.
                let typed = batch.columns.iter().zip(schema.fields()).map(|(own, field)| cast(own, field.data_type()));
                let typed = typed.collect::<std::result::Result<_, _>>();
                batches.push(
                    typed.and_then(|typed| RecordBatch::try_new(schema.clone(), typed)).map_err(Error::internal)?,
                );
                Ok(())
            })?;
        }
        Ok((concat_batches(&schema, &batches).map_err(Error::internal)?.into(), to_json(&table.json_fields)?))
    })
}

/// Writes the files that a job asks for, and that are made from its result alone.
#[pyfunction]
pub(super) fn write_renderings(config: &str, report: &str) -> PyResult<()> {
    render(config, &from_json(report)?)
}

/// Makes a job's renderings say that it has no result.
#[pyfunction]
pub(super) fn write_error(config: &str, name: &str, error: &str) -> PyResult<()> {
    render(config, &Report::of_error(name, error))
}

fn render(config: &str, report: &Report) -> PyResult<()> {
    let write =
        |(kind, path): (_, PathBuf)| check_local(&path).and_then(|()| RenderedFile::create(kind, &path)?.write(report));
    job_with(config, Vec::new())?.renderings.files().into_iter().try_for_each(write).map_err(raise)
}

/// Writes the overall and the column report of a result that was merged from partitions.
#[pyfunction]
pub(super) fn write_totals(
    py: Python,
    report: &str,
    folder: PathBuf,
    format: &str,
    options: Vec<(String, String)>,
    limits: Limits,
) -> PyResult<()> {
    let report: Report = from_json(report)?;
    limits.run(py, |resources| {
        let output = Output { options, ..Output::new(folder).format(format.parse()?) };
        let (runtime, mask) = (Runtime::new(&resources)?, Mask::new(None)?);
        ReportTables::begin(&output, 1, &mask, &runtime, &mut Vec::new())?.commit(&report.datasets).map(drop)
    })
}
