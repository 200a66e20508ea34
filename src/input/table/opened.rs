//! An input's parts, lined up as one table.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::database::{Query, database_file};
use super::lineup::{ColumnOrigin, Lineup, TablePart};
use crate::error::{Error, Result, catch_panic};
use crate::exception::Remarks;
use crate::filter::Filter;
use crate::input::format::{DATABASE, DELTA, Dialect, Feed, Format, JsonFields, ReadOptions, Size, Skipped, blame};
use crate::input::storage::{Blob, PartitionValues, STANDARD_INPUT, damaged, redirected_file};
use crate::runtime::{Reservation, Runtime};
use crate::value::{Column, Conventions, FieldChoice, Type, fold_case, loose_name};
use crate::wording::{counted, grouped, listed};

/// How many remote files are asked at once whether they have changed.
const CHECKS_AT_ONCE: usize = 16;

pub(super) const MANY_SCHEMAS: &str = "a table whose files have so many different columns";

/// An opened input: one list of columns over one or more parts. A [`Scan`](super::Scan) reads its rows.
pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub options: ReadOptions,
    pub conventions: Arc<Conventions>,
    /// `None` for a caller's batches.
    pub format: Option<&'static Format>,
    pub json_fields: JsonFields,
    pub remarks: Remarks,
    /// The options that only the other side can have a use for.
    pub idle_options: Vec<String>,
    pub(super) parts: Vec<TablePart>,
    pub(super) query: Option<Query>,
    /// By column: the type that it is read as, and the fields that are then kept.
    pub(super) field_choices: HashMap<usize, (Type, Vec<FieldChoice>)>,
    /// Every read gives only the rows that this keeps, and counts only those in its positions.
    pub(super) filter: Option<Filter>,
    /// Of a table of Parquet files, every read gives only the rows whose numbers this picks.
    pub(super) picked: Option<Box<dyn Fn(u64) -> bool + Send + Sync>>,
    /// The folders of the files that were not opened, since they seemed to hold no row that the filter keeps.
    pub(super) unopened: Vec<PartitionValues>,
    /// The input's known types, until [`Table::infer_types`] applies them.
    pub(super) inferred_types: Option<Vec<Option<Type>>>,
    /// In the files that quote everything, `""` may stand for NULL.
    pub doubts_empty_strings: bool,
    pub(super) memory: Vec<Reservation>,
    /// Whatever keeps its files from changing.
    pub lock: Option<Box<dyn Send + Sync>>,
}

/// Facts about how a table was written that affect how its cells compare.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TextTraits {
    /// The table is CSV or JSON, so its numbers were written in digits whatever type they have now.
    pub is_text_format: bool,
    /// The table is CSV or a database's text export.
    pub is_delimited: bool,
    /// The table is JSON, or batches that were parsed from it.
    pub is_json: bool,
    pub is_database: bool,
    /// A database wrote the table, and only that database's marker is NULL.
    pub has_dialect: bool,
    pub has_null_value: bool,
    /// The option `quotedNulls` is set.
    pub has_quoted_nulls: bool,
    pub is_from_mysql: bool,
    /// Its marker of NULL is also how it writes some text.
    pub has_ambiguous_nulls: bool,
    /// Some cells may start with [`DOUBT_MARK`](crate::cell::DOUBT_MARK).
    pub has_doubtful_cells: bool,
}

impl Table {
    pub(super) fn assemble(
        mut parts: Vec<TablePart>,
        options: ReadOptions,
        mut remarks: Remarks,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut bytes = 0;
        let (mut lineup, mut last_origins) = (Lineup::new(&options), Arc::default());
        for part in &mut parts {
            let origins = lineup.add(part).map_err(|error| error.within(&part.name))?;
            if *last_origins != origins {
                bytes += origins.capacity() * size_of::<ColumnOrigin>();
                last_origins = Arc::new(origins);
            }
            // Past what can be charged, they are only measured, so that the error names enough memory.
            if bytes <= runtime.budget.largest_permit() / 4 {
                part.origins = last_origins.clone();
            }
        }
        let memory =
            vec![runtime.charge(bytes, || MANY_SCHEMAS.into())?, runtime.charge_columns(lineup.columns.len())?];
        let columns = lineup.columns;
        let lacks =
            |part: &TablePart, column: usize| part.origin(column) == ColumnOrigin::Absent && !part.is_empty_dump();
        let patchy: Vec<_> =
            (0..columns.len()).filter(|&column| parts.iter().any(|part| lacks(part, column))).collect();
        if !patchy.is_empty() {
            let files = parts.iter().filter(|part| patchy.iter().any(|&column| lacks(part, column))).count();
            let names: Vec<_> = patchy.iter().map(|&column| &columns[column].name).collect();
            let may_be_values = options.redact && patchy.iter().any(|&column| columns[column].kind == Type::Untyped);
            remarks.advise(format!(
                "{} read as NULL where missing, in {}",
                if may_be_values { counted(names.len() as u64, "column") } else { listed(&names, 5) },
                counted(files as u64, "file")
            ));
        }
        remarks.advice = merged(std::mem::take(&mut remarks.advice));
        let conventions = Arc::new(options.conventions.clone());
        Ok(Self {
            columns,
            options,
            conventions,
            format: None,
            json_fields: Vec::new(),
            idle_options: Vec::new(),
            remarks,
            parts,
            filter: None,
            query: None,
            lock: None,
            field_choices: HashMap::new(),
            picked: None,
            unopened: Vec::new(),
            inferred_types: None,
            doubts_empty_strings: false,
            memory,
        })
    }

    /// A guess at the table's size. `None` if that of some part is unknown.
    pub fn size(&self) -> Option<Size> {
        self.parts_to_read().try_fold(Size::default(), |total, part| {
            let mut size = part.reader.size()?;
            if let Skipped::Groups(_, skipped) = part.skipped {
                let rows = size.rows.saturating_sub(skipped);
                size = Size { rows, bytes: size.bytes.div_ceil(size.rows.max(1)).saturating_mul(rows) };
            }
            Some(Size { rows: total.rows.saturating_add(size.rows), bytes: total.bytes.saturating_add(size.bytes) })
        })
    }

    pub fn text_traits(&self) -> TextTraits {
        let (is_delimited, has_null_value) =
            (self.format.is_some_and(Format::is_delimited), !self.options.null_values.is_empty());
        let format = self.format.or_else(|| Format::named(self.options.format.as_deref()?));
        let dialect = self.options.dialect.filter(|_| is_delimited);
        TextTraits {
            is_json: format.is_some_and(|format| format.name == "json"),
            is_text_format: self.format.is_some_and(Format::is_text),
            is_delimited,
            is_database: self.format.is_some_and(|format| format.name == DATABASE.name),
            has_dialect: is_delimited && self.options.dialect.is_some(),
            has_quoted_nulls: self.options.has_quoted_nulls,
            is_from_mysql: dialect.is_some_and(Dialect::is_mysql),
            has_ambiguous_nulls: !has_null_value
                && dialect.is_some_and(|own| own.null_marker(self.options.escape) == b"NULL"),
            has_null_value,
            has_doubtful_cells: (has_null_value || self.doubts_empty_strings) && self.quotes_everything(),
        }
    }

    /// The JSON columns of mixed kinds in which no string could be taken for a value of another kind.
    pub fn columns_with_plain_strings(&self) -> Vec<String> {
        let plain = self.json_fields.iter().filter(|(_, guess)| guess.kind().is_none() && !guess.has_lookalike);
        let is_plain = |column: usize, part: &TablePart| matches!(part.origin(column), ColumnOrigin::Own(own) if !part.reader.may_have_lookalikes(own));
        let others = self.columns.iter().enumerate().filter(|&(index, column)| {
            column.kind == Type::Json && self.parts.iter().all(|part| is_plain(index, part))
        });
        plain.map(|(name, _)| name).chain(others.map(|(_, column)| &column.name)).cloned().collect()
    }

    pub fn columns_called_boolean(&self) -> Vec<String> {
        let is_one = |column: usize, part: &TablePart| matches!(part.origin(column), ColumnOrigin::Own(own) if part.reader.is_called_boolean(own));
        let columns =
            (0..self.columns.len()).filter(|&column| self.parts.first().is_some_and(|part| is_one(column, part)));
        columns.map(|column| self.columns[column].name.clone()).collect()
    }

    pub fn columns_with_times(&self) -> Vec<String> {
        let has_times = |column: usize, part: &TablePart| matches!(part.origin(column), ColumnOrigin::Own(own) if part.reader.has_times(own));
        let mixed = self.columns.iter().enumerate().filter(|(_, column)| column.kind == Type::Json);
        mixed
            .filter(|&(index, _)| self.parts.iter().any(|part| has_times(index, part)))
            .map(|(_, column)| column.name.clone())
            .collect()
    }

    /// The path of the array that its rows seem to be in, if it is JSON whose option `path` is not set.
    pub fn wrapped_in(&self) -> Option<String> {
        self.parts.first()?.reader.wrapped_in().filter(|_| !self.options.redact)
    }

    pub fn columns_from_folders(&self) -> Vec<String> {
        let is_of_folder = |column: usize| {
            let mut origins =
                self.parts.iter().map(|part| part.origin(column)).filter(|own| *own != ColumnOrigin::Absent);
            matches!(origins.next(), Some(ColumnOrigin::Folder(_)))
                && origins.all(|own| matches!(own, ColumnOrigin::Folder(_)))
        };
        (0..self.columns.len())
            .filter(|&column| is_of_folder(column))
            .map(|column| self.columns[column].name.clone())
            .collect()
    }

    pub fn has_quoted_header(&self) -> bool {
        self.parts.iter().any(|part| part.reader.has_quoted_header())
    }

    /// Whether some file has every name in quotes, and no empty field without them.
    pub fn quotes_everything(&self) -> bool {
        self.parts.iter().any(|part| part.reader.quotes_everything())
    }

    /// Whether its names come from a first line that no option calls a header.
    pub fn has_guessed_header(&self) -> bool {
        let ReadOptions { affirms_header, denies_header, header, .. } = self.options;
        !affirms_header
            && !denies_header
            && self.format.is_some_and(|format| format.name == "excel" || format.is_delimited() && header)
    }

    /// Whether its names may be a row of data: the header is guessed, and has a number or a date.
    pub fn has_doubtful_header(&self) -> bool {
        let is_value = |Column { name, .. }: &Column| {
            let (name, spelled) = (name.trim(), &self.conventions);
            name.contains(|c: char| c.is_ascii_digit())
                && (spelled.number(name, true).is_some() || spelled.moment(name).is_some() || looks_like_a_value(name))
        };
        self.has_guessed_header() && self.parts.iter().any(|part| part.reader.columns().iter().any(is_value))
    }

    /// Refuses a doubtful header, unless the other table has just the same names. If its own header is as doubtful,
    /// they must be `in_order`.
    pub fn check_header(&self, others: &[Column], in_order: bool) -> Result<()> {
        if !self.has_doubtful_header() {
            return Ok(());
        }
        let [own, others] = [&self.columns[..], others].map(|columns| {
            let mut names: Vec<_> = columns.iter().map(|column| &column.name).collect();
            names.sort_by_key(|&name| (!in_order).then_some(name));
            names
        });
        let are_files_alike = self.parts.windows(2).all(|pair| pair[0].reader.columns() == pair[1].reader.columns());
        if own == others && are_files_alike { Ok(()) } else { Err(doubtful_header()) }
    }

    /// Whether neither a header nor the option `columns` names its columns.
    pub fn lacks_names(&self) -> bool {
        self.text_traits().is_delimited && !self.options.header && self.options.columns.is_none()
    }

    /// The separator of the first file, if that is delimited text.
    pub fn separator(&self) -> Option<String> {
        self.parts.first()?.reader.separator()
    }

    /// Makes room for decoding `columns`. Call it on every table before any fills the memory.
    /// Returns the largest permit that a piece will need.
    pub fn prepare(&self, columns: &[usize], runtime: &Runtime) -> Result<usize> {
        let columns = &[columns, self.filtered_columns()].concat();
        self.parts_to_read().filter_map(|part| part.blob.as_ref()).for_each(Blob::read_ends_ahead);
        self.parts_to_read().try_fold(0, |largest: usize, part| {
            let own = catch_panic(damaged, || part.prepare(&part.own_columns(columns), runtime));
            Ok(largest.max(own.map_err(|error| blame(part.explain(error), &part.name))?))
        })
    }

    /// Whether it is a pipe or a caller's batches, which another run cannot find again.
    pub fn is_stream(&self) -> bool {
        let is_whole = self.format.is_some_and(|format| [DELTA.name, DATABASE.name].contains(&format.name));
        !is_whole && self.file_sizes().next().is_none() && self.parts_to_read().next().is_some()
    }

    /// Whether many threads can read it at once. A stream, and text that must be unpacked, are read by one at a time.
    pub fn is_read_by_range(&self) -> bool {
        self.parts_to_read().all(|part| part.reader.is_read_by_range())
    }

    /// Whether another program produces its rows while they are read, as a database or the writer of a pipe does.
    pub fn is_produced(&self) -> bool {
        self.format.is_some() && self.parts_to_read().any(|part| part.blob.is_none() && part.reader.size().is_none())
    }

    /// Whether both are read from the same files, or are the same table of one database.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let choice = |ReadOptions { access, version, timestamp, table, query, entry, path, .. }: &ReadOptions| {
            let plain = |text: &str| {
                let text = fold_case(text.replace('"', "").into());
                text.trim_start_matches("main.").trim_start_matches("public.").to_string()
            };
            (
                [timestamp, table, query].map(|given| given.as_deref().map(plain)),
                *version,
                [entry, path, &access.endpoint].map(Clone::clone),
            )
        };
        // A workbook whose sheet is not named has only one with data.
        let sheets = [self, other].map(|table| table.options.sheet.as_deref().map(loose_name));
        let place = |table: &Self, part: &TablePart| match &part.blob {
            _ if part.name == STANDARD_INPUT => redirected_file(),
            Some(blob) if blob.is_remote() => Some(PathBuf::from(&part.name)),
            Some(blob) => blob.path()?.canonicalize().ok(),
            None if table.is_stream() => None,
            None => Some(database_file(part.name.as_ref())).map(|file| file.canonicalize().unwrap_or(file)),
        };
        let is_same = |(a, b)| place(self, a).is_some_and(|own| Some(own) == place(other, b));
        self.parts.len() == other.parts.len()
            && self.picked.is_some() == other.picked.is_some()
            && choice(&self.options) == choice(&other.options)
            && (sheets[0] == sheets[1] || sheets.contains(&None))
            && self.parts.iter().zip(&other.parts).all(is_same)
    }

    /// Whether it can be read from the start again, as a pipe or a caller's batches cannot.
    pub fn can_be_read_again(&self) -> bool {
        // Shortcuts that go by the bytes of its files would not know which rows are picked.
        self.picked.is_none() && self.parts.iter().all(|part| part.blob.is_some())
    }

    pub fn check_unchanged(&self) -> Result<()> {
        for parts in self.parts.chunks(CHECKS_AT_ONCE) {
            let checks: Vec<_> =
                parts.iter().filter_map(|part| Some((&part.name, part.blob.as_ref()?.confirm()))).collect();
            checks.into_iter().try_for_each(|(name, wait)| wait().map_err(|error| error.within(name)))?;
        }
        Ok(())
    }

    pub(super) fn feed<'a>(&'a self, runtime: &'a Runtime) -> Feed<'a> {
        let skipped = self.parts.iter().map(|part| &part.skipped).collect();
        Feed::new(self.parts.iter().map(TablePart::for_feed).collect(), runtime).skipping(skipped)
    }

    pub(super) fn parts_to_read(&self) -> impl Iterator<Item = &TablePart> {
        self.parts.iter().filter(|part| part.skipped != Skipped::Everything)
    }

    /// The columns that its filter reads.
    pub fn filtered_columns(&self) -> &[usize] {
        self.filter.as_ref().map_or(&[], |filter| &filter.columns)
    }
}

/// Such as `03/04/2024` or `1.004,20`, which need an option to be read.
fn looks_like_a_value(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_digit() || " +-.,:/".contains(c))
}

pub(crate) fn doubtful_header() -> Error {
    Error::input(
        "its first line has a number or a date, so it may be a row; set the option header to true or to false, or give --key",
    )
}

/// Merges the notes that many files gave into one each, with a count.
fn merged(notes: Vec<String>) -> Vec<String> {
    let mut counts: Vec<(String, u64)> = Vec::new();
    for note in notes {
        match counts.iter_mut().find(|(known, _)| *known == note) {
            Some((_, count)) => *count += 1,
            None => counts.push((note, 1)),
        }
    }
    counts
        .into_iter()
        .map(|(note, count)| if count > 1 { format!("{note}, in each of {} files", grouped(count)) } else { note })
        .collect()
}
