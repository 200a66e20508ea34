//! Gives a table its filter, and finds the files and row groups that then need not be read.

use super::lineup::{ColumnOrigin, TablePart};
use super::opened::Table;
use crate::error::{Result, catch_panic};
use crate::exception::{Exception, ExceptionKind};
use crate::filter::{ColumnStatistics, Filter};
use crate::input::format::{Skipped, blame};
use crate::input::storage::{Listed, PartitionValues, damaged};
use crate::runtime::{Queue, Runtime};
use crate::value::loose_name;
use crate::wording::counted;

/// Takes out the files whose folders `filter` rules out, and returns those folders. One file is left, for its columns.
pub(super) fn leave_unopened(files: &mut Vec<Listed>, filter: &Filter) -> Vec<PartitionValues> {
    let is_ruled_out = |file: &Listed| !filter.may_keep(&folder_extents(filter, &file.partition));
    let first = usize::from(files.iter().all(is_ruled_out)).min(files.len());
    files.extract_if(first.., |file| is_ruled_out(file)).map(|file| file.partition).collect()
}

fn folder_extents(filter: &Filter, partition: &PartitionValues) -> Vec<ColumnStatistics> {
    let known = |name: &String| match partition
        .iter()
        .filter(|(own, _)| loose_name(own) == loose_name(name))
        .collect::<Vec<_>>()[..]
    {
        [(_, value)] => ColumnStatistics::of_text(value.as_deref()),
        _ => ColumnStatistics::UNKNOWN,
    };
    filter.names.iter().map(known).collect()
}

impl Table {
    pub fn has_unopened_files(&self) -> bool {
        !self.unopened.is_empty()
    }

    /// Whether `filter` does rule out the files that were not opened. A folder's name says nothing of a column that the
    /// files hold themselves.
    pub fn can_spare_unopened(&self, filter: &Filter) -> bool {
        let is_in_files =
            |&column: &usize| self.parts.iter().any(|part| matches!(part.origin(column), ColumnOrigin::Own(_)));
        let in_files: Vec<bool> = filter.columns.iter().map(is_in_files).collect();
        self.unopened.iter().all(|partition| {
            let column_statistics = folder_extents(filter, partition).into_iter().zip(&in_files);
            !filter.may_keep(
                &column_statistics
                    .map(|(known, &in_files)| if in_files { ColumnStatistics::UNKNOWN } else { known })
                    .collect::<Vec<_>>(),
            )
        })
    }

    /// From now on the table has only the rows that `filter` keeps.
    pub fn set_filter(&mut self, filter: Filter, runtime: &Runtime) -> Result<()> {
        let queue = Queue::new(self.parts.iter().enumerate());
        let find_share = || {
            let mut share = Vec::new();
            while let Some((index, part)) = queue.next(runtime)? {
                let skipped = catch_panic(damaged, || self.skippable(part, &filter, runtime));
                share.push((
                    index,
                    skipped.map_err(|error| blame(part.explain(error), &part.name).ranked(index as u64))?,
                ));
            }
            Ok(share)
        };
        let (mut files, mut groups) = (self.unopened.len(), 0);
        for (index, skipped) in runtime.on_each_thread(find_share)?.into_iter().flatten() {
            match &skipped {
                Skipped::Nothing => {}
                Skipped::Groups(own, _) => groups += own.len(),
                Skipped::Everything => files += 1,
            }
            self.parts[index].skipped = skipped;
        }
        for (count, noun) in [(files, "file"), (groups, "row group")].into_iter().filter(|(count, _)| *count > 0) {
            self.remarks
                .advise(format!("{} not read, since the filter keeps no row there", counted(count as u64, noun)));
        }
        self.remarks.except(Exception::uncounted(ExceptionKind::LeftOut, "rows", "by the filter"));
        self.filter = Some(filter);
        Ok(())
    }

    fn skippable(&self, part: &TablePart, filter: &Filter, runtime: &Runtime) -> Result<Skipped> {
        let (mut column_statistics, mut places, mut own_columns) = (Vec::new(), Vec::new(), Vec::new());
        for (place, &column) in filter.columns.iter().enumerate() {
            let kind = &self.columns[column].kind;
            column_statistics.push(match part.origin(column) {
                ColumnOrigin::Folder(level) if kind.is_text() => {
                    ColumnStatistics::of_text(part.partition[level].1.as_deref())
                }
                ColumnOrigin::Absent => ColumnStatistics::of_text(None),
                ColumnOrigin::Own(own) if part.reader.columns()[own].kind.shares_cells_with(kind) => {
                    places.push(place);
                    own_columns.push(own);
                    part.reader.known(own)
                }
                _ => ColumnStatistics::UNKNOWN,
            });
        }
        // A stream is read to its end, so that its writer does not fail.
        if part.blob.is_some() && !filter.may_keep(&column_statistics) {
            return Ok(Skipped::Everything);
        }
        let statistics = if places.is_empty() { Vec::new() } else { part.reader.statistics(&own_columns, runtime)? };
        let (all, mut groups, mut rows) = (statistics.len(), Vec::new(), 0);
        for (number, group) in statistics.into_iter().enumerate() {
            places.iter().zip(group.column_statistics).for_each(|(&place, known)| column_statistics[place] = known);
            if !filter.may_keep(&column_statistics) {
                groups.push(number);
                rows += group.rows;
            }
        }
        Ok(match groups.len() {
            0 => Skipped::Nothing,
            count if count == all => Skipped::Everything,
            _ => Skipped::Groups(groups, rows),
        })
    }
}
