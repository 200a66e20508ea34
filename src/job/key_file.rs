//! Reads the table of `--only-keys`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::cell::{Cells, Rows};
use crate::engine::KeyList;
use crate::error::{Error, Result};
use crate::input::{Input, OpenOptions, Scan, Table};
use crate::output::without_formula_escape;
use crate::plan::{Plan, SOURCE, TARGET};
use crate::row::push_canonical;
use crate::runtime::Runtime;
use crate::spill::{Partitioner, gather};
use crate::value::{Conventions, Domain, Interpreter, Value, has_column, json, loose_name};
use crate::wording::quoted;

/// Its keys are read as the comparison reads the source's, but for the options of that side's files.
/// Beside the list, it returns how many of those keys are only a further reading of a row.
pub(super) fn read(
    path: &Path,
    plan: &Plan,
    tables: &[Table; 2],
    redact: bool,
    runtime: &Runtime,
) -> Result<(KeyList, u64)> {
    let keys = plan.keys.iter().map(|key| key.name.clone()).collect();
    let file = Table::open(Input::path(path), OpenOptions { keys, redact, ..OpenOptions::default() }, runtime)?;
    let column = |position: usize| {
        let names = [&*plan.keys[position].name, tables[TARGET].own_name(plan.sides[TARGET].read[position])];
        let found = names.iter().find_map(|name| {
            let exact = file.columns.iter().position(|column| column.name == *name);
            exact.or_else(|| file.columns.iter().position(|column| loose_name(&column.name) == loose_name(name)))
        });
        found.ok_or_else(|| Error::usage(format!("{} has no column {}", path.display(), quoted(names[0]))))
    };
    let columns = (0..plan.keys.len()).map(column).collect::<Result<Vec<_>>>()?;
    let is_escaped = file.text_traits().is_delimited && has_column(&file.columns, "changed_columns");
    let reader = |own: &Interpreter| {
        let conventions = Conventions { zone: own.conventions.zone, ..Conventions::default() };
        Interpreter {
            rules: own.rules,
            date_zone: own.date_zone,
            forced: true,
            ..Interpreter::plain(conventions.into())
        }
    };
    let readers: Vec<_> = plan.keys.iter().map(|key| reader(&key.equality.interpreters[0])).collect();
    // In a column of mixed kinds, text may stand for the value that it spells, and each side has its own way with that.
    let is_mixed = plan.keys.iter().any(|key| key.equality.domain == Domain::Any);
    let readings = &[(SOURCE, false), (TARGET, false), (SOURCE, true)][..if is_mixed { 3 } else { 1 }];
    let further = AtomicU64::new(0);
    file.prepare(&columns, runtime)?;
    let scan = Scan::new(&file, &columns, None, runtime);
    let shares = runtime.on_each_thread(|| {
        let (mut keys, mut rows) = (Partitioner::new(1, runtime), Rows::default());
        scan.read(|batch, _| {
            rows.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
            let key = |row: usize, (side, is_parsed): (usize, bool)| {
                let mut key = Vec::new();
                for (((pair, reader), &column), cell) in
                    plan.keys.iter().zip(&readers).zip(&columns).zip(Cells(rows.row(row)))
                {
                    let value = cell.value(&file.columns[column].kind);
                    let value = match value.as_text() {
                        Some(text) if is_escaped => Value::Text(without_formula_escape(text).into()),
                        _ => value.clone(),
                    };
                    let domain = &pair.equality.domain;
                    let parsed = value.as_text().filter(|_| is_parsed && *domain == Domain::Any).and_then(json::parse);
                    let value = parsed.map(Value::into_owned).unwrap_or(value);
                    push_canonical(
                        pair,
                        &pair.equality.interpreters[side].canonical(reader.interpret(value, domain), domain),
                        &mut key,
                    );
                }
                key
            };
            for row in 0..batch.rows {
                let own: BTreeSet<_> = readings.iter().map(|&reading| key(row, reading)).collect();
                further.fetch_add(own.len() as u64 - 1, Ordering::Relaxed);
                own.iter().try_for_each(|key| keys.push(0, key, []))?;
            }
            Ok(())
        })?;
        keys.finish()
    })?;
    Ok((KeyList::new(&gather(shares), runtime)?, further.into_inner()))
}
