//! Changes which columns a table shows, and under which names.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::lineup::{ColumnOrigin, TablePart};
use super::opened::Table;
use crate::error::{Error, Result};
use crate::exception::Exception;
use crate::input::format::Skipped;
use crate::value::{Column, Type, loose_name};
use crate::wording::{counted, listed};

/// The name under which [`Table::recast`] adds the rows' numbers.
pub(crate) const ROW_NUMBER: &str = "\0row";

impl Table {
    /// Presents a table of Parquet files as these columns. `own_name` finds each among its own; the others are NULL.
    pub fn recast<'a>(&mut self, columns: &'a [Column], own_name: impl Fn(&'a str) -> &'a str) {
        let indices: HashMap<&str, usize> =
            self.columns.iter().zip(0..).map(|(column, index)| (&*column.name, index)).collect();
        let (mut last, mut rows) = (<(Arc<Vec<ColumnOrigin>>, Arc<Vec<ColumnOrigin>>)>::default(), 0);
        for part in &mut self.parts {
            let origin = |column: &'a Column| match indices.get(own_name(&column.name)) {
                _ if column.name == ROW_NUMBER => ColumnOrigin::RowNumber,
                Some(&index) => part.origin(index),
                None => ColumnOrigin::Absent,
            };
            if !Arc::ptr_eq(&last.0, &part.origins) {
                last = (part.origins.clone(), Arc::new(columns.iter().map(origin).collect()));
            }
            (part.origins, part.first_row) = (last.1.clone(), rows);
            rows += part.reader.size().map_or(0, |size| size.rows);
        }
        self.columns = columns.to_vec();
    }

    /// The numbers of each file's rows, in a table that was recast.
    pub fn rows_by_file(&self) -> impl Iterator<Item = Range<u64>> {
        self.parts.iter().map(|part| part.first_row..part.first_row + part.reader.size().map_or(0, |size| size.rows))
    }

    /// From now on, a table that was recast has only the rows that `is_picked` by their numbers, which stay as they are.
    pub fn keep_rows(&mut self, is_picked: impl Fn(u64) -> bool + Send + Sync + 'static) {
        self.picked = Some(Box::new(is_picked));
    }

    pub(super) fn keep_no_rows(&mut self) {
        self.parts.iter_mut().for_each(|part| part.skipped = Skipped::Everything);
        self.keep_rows(|_| false);
    }

    /// Adds columns that are NULL in every row.
    pub fn add_null_columns(&mut self, names: Vec<String>) {
        self.columns.extend(names.into_iter().map(|name| Column::new(name, Type::Null)));
    }

    /// Gives its columns these names, in order. The columns that folders make keep their own if the others have none.
    pub fn name_by_position(&mut self, names: &[Column]) -> Result<()> {
        if !self.lacks_names() {
            return self.rename_all(names);
        }
        let is_field =
            |&column: &usize| self.parts.iter().any(|part| matches!(part.origin(column), ColumnOrigin::Own(_)));
        let (fields, folders): (Vec<_>, Vec<_>) = (0..self.columns.len()).partition(is_field);
        let is_folder =
            |name: &str| folders.iter().any(|&column| loose_name(&self.columns[column].name) == loose_name(name));
        let names: Vec<_> = names.iter().map(|column| &column.name).filter(|name| !is_folder(name)).collect();
        let is_misfit = |part: &&TablePart| !part.is_empty_dump() && part.reader.columns().len() != names.len();
        if let Some(part) = self.parts.iter().find(is_misfit) {
            return Err(Error::usage(format!(
                "--by-position: {} has {}, but the other table has {}; check the options dialect and sep, or name its columns with the option columns",
                part.name,
                counted(part.reader.columns().len() as u64, "column"),
                names.len()
            )));
        }
        if fields.is_empty() {
            self.columns.extend(names.iter().map(|name| Column::new(*name, Type::Untyped)));
        }
        fields.into_iter().zip(names).for_each(|(column, name)| self.columns[column].name = name.clone());
        Ok(())
    }

    fn rename_all(&mut self, names: &[Column]) -> Result<()> {
        if !self.columns.is_empty() && self.columns.len() != names.len() {
            let own = counted(self.columns.len() as u64, "column");
            return Err(Error::usage(format!("--by-position: it has {own}, but the other table has {}", names.len())));
        }
        let new_names: HashMap<_, _> =
            self.columns.iter().zip(names).map(|(own, new)| (&own.name, &new.name)).collect();
        for (name, _) in &mut self.json_fields {
            new_names.get(name).inspect(|&&new| name.clone_from(new));
        }
        self.columns.iter_mut().zip(names).for_each(|(own, new)| own.name.clone_from(&new.name));
        Ok(())
    }

    /// Names columns by their position where a CSV file lacks one of the `masked` columns. Its header may then be a
    /// row, with a masked value in it. Names that the `other` table has or the user has `typed` are kept.
    pub fn hide_doubtful_names<'a>(
        &mut self,
        masked: &[String],
        other: &[Column],
        typed: impl Iterator<Item = &'a String>,
    ) {
        let theirs: HashSet<_> = other.iter().map(|column| loose_name(&column.name)).collect();
        let typed: HashSet<_> = typed.map(|name| loose_name(name)).collect();
        let loose: Vec<String> = self.columns.iter().map(|column| loose_name(&column.name).into()).collect();
        let indices: HashMap<&str, usize> = loose.iter().map(String::as_str).zip(0..).collect();
        let masked: Vec<_> = masked.iter().map(|name| indices.get(&*loose_name(name)).copied()).collect();
        let lacks_one = |part: &&TablePart| {
            masked.iter().any(|index| index.is_none_or(|index| part.origin(index) == ColumnOrigin::Absent))
        };
        let doubted: Vec<_> = self.parts.iter().filter(lacks_one).filter(|_| self.options.columns.is_none()).collect();
        let mut hidden = Vec::new();
        for (index, column) in self.columns.iter_mut().enumerate() {
            let is_field = |part: &&TablePart| matches!(part.origin(index), ColumnOrigin::Own(_));
            let is_made_up = column.name.strip_prefix("_c").is_some_and(|rest| rest.parse::<u16>().is_ok());
            let is_known = theirs.contains(&*loose[index]) || typed.contains(&*loose[index]);
            if column.kind == Type::Untyped && !is_made_up && !is_known && doubted.iter().any(is_field) {
                column.name = format!("column_{}", index + 1);
                while indices.contains_key(&*column.name) || theirs.contains(&*column.name) {
                    column.name.push('_');
                }
                hidden.push(column.name.clone());
            }
        }
        if !hidden.is_empty() {
            self.remarks.advise(format!(
                "its header lacks a masked column, so it may be a row; the names of {} are hidden",
                listed(&hidden, 5)
            ));
        }
    }

    /// Takes a column out of the table. `what` says which it was, and why.
    pub fn leave_out(&mut self, column: usize, what: &str) {
        self.remarks.except(Exception::left_out(1, "column", what));
        self.columns.remove(column);
        let mut last = <(Arc<Vec<ColumnOrigin>>, Arc<Vec<ColumnOrigin>>)>::default();
        for part in self.parts.iter_mut().filter(|part| column < part.origins.len()) {
            if !Arc::ptr_eq(&last.0, &part.origins) {
                let rest = [&part.origins[..column], &part.origins[column + 1..]].concat();
                last = (part.origins.clone(), Arc::new(rest));
            }
            part.origins = last.1.clone();
        }
    }
}
