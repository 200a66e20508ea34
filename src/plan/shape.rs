//! The two sides of a comparison, and what is known of each before it is planned.

use std::sync::Arc;

use crate::input::{Table, TextTraits};
use crate::value::{Column, Conventions};

/// These index every array that has one item for each side.
pub(crate) const SOURCE: usize = 0;
pub(crate) const TARGET: usize = 1;
pub(crate) const SIDES: [usize; 2] = [SOURCE, TARGET];
pub(crate) const SIDE_NAMES: [&str; 2] = ["source", "target"];

/// What a plan needs to know of a table.
#[derive(Clone)]
pub(crate) struct Shape {
    pub columns: Vec<Column>,
    pub conventions: Arc<Conventions>,
    pub text: TextTraits,
    /// The columns of mixed JSON in which no string looks like a value of another kind.
    pub plain_strings: Vec<String>,
    /// The columns that only the names of folders hold.
    pub from_folders: Vec<String>,
    /// The columns of mixed kinds that have times.
    pub with_times: Vec<String>,
    /// The columns of integers that their database calls booleans.
    pub called_boolean: Vec<String>,
    /// The field that holds the rows, if the table seems to be JSON around an array.
    pub wrapped_in: Option<String>,
}

impl Shape {
    pub fn of_columns(columns: Vec<Column>) -> Self {
        let (conventions, text, plain_strings, from_folders, with_times, called_boolean, wrapped_in) =
            Default::default();
        Self { columns, conventions, text, plain_strings, from_folders, with_times, called_boolean, wrapped_in }
    }

    pub fn of(table: &Table) -> Self {
        Self {
            columns: table.columns.clone(),
            conventions: table.conventions.clone(),
            text: table.text_traits(),
            plain_strings: table.columns_with_plain_strings(),
            from_folders: table.columns_from_folders(),
            with_times: table.columns_with_times(),
            called_boolean: table.columns_called_boolean(),
            wrapped_in: table.wrapped_in(),
        }
    }
}
