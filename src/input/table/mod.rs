//! The parts of an input, read as one table.

pub(super) mod infer;
mod lineup;
mod open;
pub(super) mod scan;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, NullArray, StringArray};

use self::infer::{Guess, parse_column};
use self::lineup::{ColumnOrigin, Lineup, Member};
use crate::cell::{Batch, convert};
use crate::error::{Error, Result, catch_panic};
use crate::input::format::feed::{Feed, blame, damaged};
use crate::input::format::json::JsonFields;
use crate::input::format::options::{Format, ReadOptions};
use crate::input::format::part::{Decoded, EachBatch, Piece, Request, Size};
use crate::input::storage::blob::Blob;
use crate::runtime::{Reservation, Runtime};
use crate::value::{Column, Conventions, Type, loose_name};
use crate::wording::{counted, grouped, listed, quoted};

/// The name under which [`Table::recast`] adds the rows' numbers.
pub(crate) const ROW_NUMBER: &str = "\0row";

pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub options: ReadOptions,
    pub conventions: Arc<Conventions>,
    /// What was found out about its files. A caller's batches have neither.
    pub format: Option<Format>,
    pub separator: Option<String>,
    pub json_fields: JsonFields,
    pub notes: Vec<String>,
    pub(super) members: Vec<Member>,
    /// As [`Input`](crate::input::Input) has them, until types are inferred.
    pub(super) surveys: Vec<Vec<Guess>>,
    /// In the files that quote everything, `""` may stand for NULL.
    pub doubts_empty_strings: bool,
    pub(super) _memory: Option<Reservation>,
}

/// What the way a table was written means for its cells.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TextTraits {
    /// It is CSV or JSON, so its numbers were written in digits whatever type they have now.
    pub is_text_format: bool,
    /// It is CSV or a dump.
    pub is_delimited: bool,
    /// A database wrote it, and only that writer's marker is NULL.
    pub has_dialect: bool,
    pub has_null_value: bool,
    /// Some cells may start with [`DOUBT_MARK`](crate::cell::DOUBT_MARK).
    pub has_doubtful_cells: bool,
}

impl Table {
    pub(super) fn assemble(mut members: Vec<Member>, options: ReadOptions, mut notes: Vec<String>) -> Result<Self> {
        let (mut lineup, mut last_origins) = (Lineup::new(options.discreet), Arc::default());
        for member in &mut members {
            let origins = lineup.add(member, &mut notes).map_err(|error| error.within(&member.name))?;
            if *last_origins != origins {
                last_origins = Arc::new(origins);
            }
            member.origins = last_origins.clone();
        }
        let columns = lineup.columns;
        let lacks =
            |member: &Member, column: usize| member.origin(column) == ColumnOrigin::Absent && !member.is_empty_dump();
        let patchy: Vec<_> =
            (0..columns.len()).filter(|&column| members.iter().any(|member| lacks(member, column))).collect();
        if !patchy.is_empty() {
            let files = members.iter().filter(|member| patchy.iter().any(|&column| lacks(member, column))).count();
            let names: Vec<_> = patchy.iter().map(|&column| &columns[column].name).collect();
            notes.push(format!(
                "{} read as NULL where missing, in {}",
                listed(&names, 5),
                counted(files as u64, "file")
            ));
        }
        let conventions = Arc::new(options.conventions.clone());
        Ok(Self {
            columns,
            options,
            conventions,
            format: None,
            separator: None,
            json_fields: Vec::new(),
            notes: merged(notes),
            members,
            surveys: Vec::new(),
            doubts_empty_strings: false,
            _memory: None,
        })
    }

    /// Presents a table of Parquet files as these columns. `own_name` finds each among its own; the others are NULL.
    pub fn recast<'a>(&mut self, columns: &'a [Column], own_name: impl Fn(&'a str) -> &'a str) {
        let indices: HashMap<&str, usize> =
            self.columns.iter().zip(0..).map(|(column, index)| (&*column.name, index)).collect();
        let (mut last, mut rows) = (<(Arc<Vec<ColumnOrigin>>, Arc<Vec<ColumnOrigin>>)>::default(), 0);
        for member in &mut self.members {
            let origin = |column: &'a Column| match indices.get(own_name(&column.name)) {
                _ if column.name == ROW_NUMBER => ColumnOrigin::RowNumber,
                Some(&index) => member.origin(index),
                None => ColumnOrigin::Absent,
            };
            if !Arc::ptr_eq(&last.0, &member.origins) {
                last = (member.origins.clone(), Arc::new(columns.iter().map(origin).collect()));
            }
            (member.origins, member.first_row) = (last.1.clone(), rows);
            rows += member.part.size().map_or(0, |size| size.rows);
        }
        self.columns = columns.to_vec();
    }

    /// `None` if some part gives nothing to go by.
    pub fn size(&self) -> Option<Size> {
        self.members.iter().try_fold(Size::default(), |total, member| {
            let size = member.part.size()?;
            Some(Size { rows: total.rows.saturating_add(size.rows), bytes: total.bytes.saturating_add(size.bytes) })
        })
    }

    pub fn text_traits(&self) -> TextTraits {
        let (is_delimited, has_null_value) =
            (matches!(self.format, Some(Format::Csv | Format::Tsv)), !self.options.null_values.is_empty());
        TextTraits {
            is_text_format: is_delimited || self.format == Some(Format::Json),
            is_delimited,
            has_dialect: is_delimited && self.options.dialect.is_some(),
            has_null_value,
            has_doubtful_cells: (has_null_value || self.doubts_empty_strings) && self.quotes_everything(),
        }
    }

    /// The JSON columns of mixed kinds in which no string could be taken for a value of another kind.
    pub fn columns_with_plain_strings(&self) -> Vec<String> {
        let plain = self.json_fields.iter().filter(|(_, guess)| guess.kind().is_none() && !guess.has_lookalike);
        plain.map(|(name, _)| name.clone()).collect()
    }

    /// Whether the header of some file has every name in quotes.
    pub fn quotes_everything(&self) -> bool {
        self.members.iter().any(|member| member.part.quotes_everything())
    }

    /// Whether neither a header nor the option `columns` names its columns.
    pub fn lacks_names(&self) -> bool {
        self.text_traits().is_delimited && !self.options.header && self.options.columns.is_none()
    }

    /// Gives the fields of files without a header these names. The columns that folders make keep their own.
    pub fn name_by_position(&mut self, names: &[Column]) -> Result<()> {
        let is_field =
            |&column: &usize| self.members.iter().any(|member| matches!(member.origin(column), ColumnOrigin::Own(_)));
        let (fields, folders): (Vec<_>, Vec<_>) = (0..self.columns.len()).partition(is_field);
        let is_folder =
            |name: &str| folders.iter().any(|&column| loose_name(&self.columns[column].name) == loose_name(name));
        let names: Vec<_> = names.iter().map(|column| &column.name).filter(|name| !is_folder(name)).collect();
        let is_misfit = |member: &&Member| !member.is_empty_dump() && member.part.columns().len() != names.len();
        if let Some(member) = self.members.iter().find(is_misfit) {
            return Err(Error::usage(format!(
                "--by-position: {} has {}, but the other table has {}; check the options dialect and sep, or name its columns with the option columns",
                member.name,
                counted(member.part.columns().len() as u64, "column"),
                names.len()
            )));
        }
        if fields.is_empty() {
            self.columns.extend(names.iter().map(|name| Column::new(*name, Type::Untyped)));
        }
        fields.into_iter().zip(names).for_each(|(column, name)| self.columns[column].name = name.clone());
        Ok(())
    }

    pub fn leave_out(&mut self, column: usize) {
        self.columns.remove(column);
        let mut last = <(Arc<Vec<ColumnOrigin>>, Arc<Vec<ColumnOrigin>>)>::default();
        for member in self.members.iter_mut().filter(|member| column < member.origins.len()) {
            if !Arc::ptr_eq(&last.0, &member.origins) {
                let rest = [&member.origins[..column], &member.origins[column + 1..]].concat();
                last = (member.origins.clone(), Arc::new(rest));
            }
            member.origins = last.1.clone();
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.members
            .iter()
            .filter_map(|member| if let Some(Blob::File(path, _)) = &member.blob { Some(&**path) } else { None })
    }

    /// Makes room for decoding `columns`. Call it on every table before any fills the memory.
    pub fn prepare(&self, columns: &[usize], runtime: &Runtime) -> Result<()> {
        self.members.iter().try_for_each(|member| {
            catch_panic(damaged, || member.part.prepare(&member.own_columns(columns), runtime))
                .map_err(|error| blame(error, &member.name))
        })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let check = |member: &Member| {
            member.blob.iter().try_for_each(Blob::check_unchanged).map_err(|error| error.within(&member.name))
        };
        self.members.iter().try_for_each(check)
    }

    pub(super) fn feed<'a>(&'a self, runtime: &'a Runtime) -> Feed<'a> {
        Feed::new(self.members.iter().map(Member::for_feed).collect(), runtime)
    }

    /// For a table of a caller's batches: these columns of one more batch, as the table would read them.
    pub fn decode_batch(&self, batch: Batch, columns: &[usize], runtime: &Runtime, each: EachBatch) -> Result<()> {
        self.decode(0, Piece::Batch(batch), Request::all_rows(columns), runtime, each).map(drop)
    }

    /// A member's own indices of `columns`, if it can pre-encode them and their cells need no converting.
    fn pre_encodable(&self, member: &Member, columns: &[usize]) -> Option<Vec<usize>> {
        let own = |&column: &usize| match member.origin(column) {
            ColumnOrigin::Own(own) if member.part.can_pre_encode() && self.columns[column].kind.is_text() => Some(own),
            _ => None,
        };
        columns.iter().map(own).collect()
    }

    /// Decodes a piece into batches that hold the table's `request.columns`, in that order, and then its pre-encoded ones.
    pub(super) fn decode(
        &self,
        member: usize,
        piece: Piece,
        request: Request,
        runtime: &Runtime,
        each: EachBatch,
    ) -> Result<Decoded> {
        let member = &self.members[member];
        let pre_encoded = self.pre_encodable(member, request.pre_encoded).unwrap_or_default();
        let wanted = [request.columns, &request.pre_encoded[pre_encoded.len()..]].concat();
        let own = member.own_columns(&wanted);
        let is_numbered = wanted.iter().any(|&column| member.origin(column) == ColumnOrigin::RowNumber);
        let first_row = if is_numbered { member.first_row + member.part.first_row(&piece, runtime)? } else { 0 };
        let mut offsets: Box<dyn Iterator<Item = usize>> = match request.rows {
            Some(wanted) => Box::new(wanted.set_indices()),
            None => Box::new(0..),
        };
        let mut column = |batch: &Batch, index: usize| -> Result<ArrayRef> {
            let (array, kind): (ArrayRef, _) = match member.origin(index) {
                ColumnOrigin::Own(index) => (
                    batch.columns[own.partition_point(|&other| other < index)].clone(),
                    &member.part.columns()[index].kind,
                ),
                ColumnOrigin::Folder(level) => match &member.partition[level].1 {
                    Some(value) => (Arc::new(StringArray::new_repeated(value, batch.rows)), &Type::Untyped),
                    None => return Ok(Arc::new(NullArray::new(batch.rows))),
                },
                ColumnOrigin::RowNumber => {
                    let numbers = offsets.by_ref().take(batch.rows).map(|offset| first_row as i64 + offset as i64);
                    return Ok(Arc::new(Int64Array::from_iter_values(numbers)));
                }
                ColumnOrigin::Absent => return Ok(Arc::new(NullArray::new(batch.rows))),
            };
            let Column { name, kind: wanted } = &self.columns[index];
            match kind {
                _ if kind.shares_cells_with(wanted) => Ok(array),
                // A store keeps JSON as strings.
                Type::Text if *wanted == Type::Json => Ok(array),
                Type::Untyped => parse_column(&array, wanted, &self.conventions),
                _ => convert(&array, kind, wanted)
                    .map_err(|error| error.within(shown_column(name, index, self.options.discreet))),
            }
        };
        let mut conform = |batch: Batch| {
            runtime.progress.check()?;
            batch.in_slices(&runtime.budget, &mut |batch| {
                let mut columns: Vec<_> = wanted.iter().map(|&index| column(&batch, index)).collect::<Result<_>>()?;
                columns.extend_from_slice(&batch.columns[own.len()..]);
                catch_panic(Error::internal, || each(Batch { columns, rows: batch.rows }))
            })
        };
        catch_panic(damaged, || {
            member.part.decode(
                piece,
                Request {
                    columns: &own,
                    rows: request.rows,
                    pre_encoded: &pre_encoded,
                    doubts_empty_strings: self.doubts_empty_strings,
                },
                runtime,
                &mut conform,
            )
        })
    }
}

/// A data row may have been taken for the header, so under a mask an error gives a column's place.
fn shown_column(name: &str, index: usize, discreet: bool) -> String {
    if discreet { format!("column {}", index + 1) } else { format!("column {}", quoted(name)) }
}

/// Says once what holds for many files.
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
