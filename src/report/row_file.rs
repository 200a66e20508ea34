//! A single file of one dataset's rows: the changed rows, or the patch. It is put in place as soon as its sink is finished.

use std::path::{Path, PathBuf};

use super::changed_rows::ChangedRows;
use super::patch::Patch;
use super::publisher::{DatasetRows, DatasetSink, Publisher};
use super::settings::OutputFile;
use super::sql_patch::{ScriptOptions, SqlPatch};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::output::{OutputFormat, PendingFile, TableFormat, remove_earlier};

pub(crate) struct RowFile {
    kind: OutputFile,
    path: PathBuf,
    /// `None` for a workbook.
    format: Option<TableFormat>,
    /// In place of a format, for a patch in SQL.
    script: Option<ScriptOptions>,
}

impl RowFile {
    pub fn new(kind: OutputFile, path: PathBuf, patch_options: &[(String, String)], target: &Input) -> Result<Self> {
        if kind == OutputFile::Patch && has_extension(&path, "sql") {
            return Ok(Self { kind, path, format: None, script: Some(ScriptOptions::parse(patch_options)?) });
        }
        // The changed rows are for people, who may open them in a spreadsheet. A patch is data.
        let is_for_people = kind == OutputFile::ChangedRows;
        let options = if is_for_people { &[("escapeFormulas".into(), "true".into())] } else { patch_options };
        let format = (!is_for_people || !has_extension(&path, "xlsx"))
            .then(|| TableFormat::for_file(&path, options))
            .transpose();
        let advice = |message: &str| {
            format!("{}: {message}{}", kind.flag(), if is_for_people { ", or in .xlsx" } else { ", or in .sql" })
        };
        let mut format = format.map_err(|error| error.reworded(advice))?;
        if let Some(format) = format.as_mut().filter(|own| !is_for_people && own.format == OutputFormat::Csv) {
            format.is_for_postgres.get_or_insert(target.is_postgres());
        }
        Ok(Self { kind, path, format, script: None })
    }

    /// Removes an earlier file of rows. One whose name has no format cannot be that.
    pub fn remove_earlier(path: &Path) {
        if has_extension(path, "xlsx") || has_extension(path, "sql") || TableFormat::for_file(path, &[]).is_ok() {
            remove_earlier(path);
        }
    }
}

impl Publisher for RowFile {
    fn sink<'a>(&'a self, rows: DatasetRows<'a>) -> Result<Option<Box<dyn DatasetSink + 'a>>> {
        let lacking =
            || Error::usage(format!("{} needs both tables' values, which a fingerprint lacks", self.kind.flag()));
        let (tables, file) = (rows.tables.ok_or_else(lacking)?, PendingFile::create(&self.path)?);
        Ok(Some(match (self.kind, &self.format) {
            _ if let Some(options) = &self.script => Box::new(SqlPatch::new(rows, tables, file, options)?),
            (OutputFile::Patch, Some(format)) => Box::new(Patch::new(rows, tables, file, format)?),
            (_, format) => Box::new(ChangedRows::new(rows, file, format.as_ref())),
        }))
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
