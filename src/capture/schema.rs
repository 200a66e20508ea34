//! The store's columns after a load, and the plans that compare against them.

use std::collections::HashSet;
use std::sync::Arc;

use super::manifest::{Settings, StoredColumn};
use crate::error::{Error, Result};
use crate::input::{ROW_NUMBER, Table, TextTraits};
use crate::output::common_type;
use crate::plan::{Plan, SOURCE, Shape, TARGET, partners};
use crate::rules::{ColumnType, Rules};
use crate::runtime::Runtime;
use crate::value::{BinaryFormat, Column, Conventions, FloatWidth, Type, Unit, has_column, loose_name};
use crate::wording::{column_list, listed, quoted, shell_word};

/// Internal names for the audit columns. The zero byte keeps them apart from the input's names.
pub(super) const OPERATION: &str = "\0operation";
pub(super) const DATE: &str = "\0date";

pub(super) struct Schema {
    /// The data columns: the stored ones, widened, and then the new ones.
    pub columns: Vec<Column>,
    /// The input, with the columns that are stored under their stored names, and the others hidden.
    incoming: Shape,
    /// How the stored text is read against that input.
    conventions: Arc<Conventions>,
    /// The rules, under the columns' stored names.
    rules: Rules,
    keys: Vec<String>,
    /// The columns that have been widened from float32.
    were_float32: HashSet<String>,
    pub notes: Vec<String>,
}

impl Schema {
    /// The input has the `absent` columns as NULLs. `holds_history` tells whether a column's new type holds all that it had.
    pub fn evolve(
        stored: &[Column],
        input: &Table,
        settings: &Settings,
        rules: &Rules,
        absent: &[String],
        holds_history: &dyn Fn(&Column) -> Result<bool>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (mut incoming, has_selection, mut rules) = (Shape::of(input), !rules.select.is_empty(), rules.clone());
        rules.drop.retain(|name| absent.iter().all(|own| loose_name(own) != loose_name(name)));
        rules.select.extend(absent.iter().filter(|_| has_selection).cloned());

        // A remembered rename is skipped if the input has gone back to the stored name.
        rules.renames.retain(|(own, given)| {
            has_column(&input.columns, given) || !has_column(&input.columns, own) || stored.is_empty()
        });

        let mut columns = stored.to_vec();
        let (known, unknown): (Vec<_>, Vec<_>) =
            rules.renames.iter().cloned().partition(|(own, _)| has_column(stored, own));
        for entry in partners(&[Shape { columns: columns.clone(), ..incoming.clone() }, incoming.clone()], &known)? {
            if let [None, Some(index)] = entry {
                let name = &input.columns[index].name;
                let rename = unknown.iter().find(|(_, given)| loose_name(given) == loose_name(name));
                let own = rename.map_or(name, |(own, _)| own);
                if columns.iter().any(|column| column.name == *own) {
                    return Err(Error::usage(format!(
                        "two of the input's columns would be stored as {}; give the new one another name with --rename {}",
                        quoted(own),
                        shell_word(&format!("OTHER_NAME={name}"))
                    )));
                }
                columns.push(Column::new(own, Type::Null));
            }
        }
        let shapes = [Shape { columns: columns.clone(), ..incoming.clone() }, incoming.clone()];
        let keys = settings.key_names();
        let unmatched = partners(&shapes, &rules.renames)?.into_iter().filter(|entry| entry[TARGET].is_none());
        let missing: Vec<_> = unmatched.filter_map(|entry| Some(&columns[entry[SOURCE]?].name)).collect();
        if !missing.is_empty() {
            let advice = format!(
                "if it has another name now, give --rename STORED_NAME=NEW_NAME, and if it is gone for good, --retire {}",
                shell_word(&column_list(missing.iter().take(20)))
            );
            return Err(Error::input(format!(
                "the input is missing the store's column {}; {advice}",
                listed(&missing, 5)
            )));
        }
        let mut plan = Plan::new(
            &shapes,
            &keys,
            &Rules { carried: [&settings.ignore, absent, &rules.carried].concat(), ..rules.clone() },
        )?;
        let fields = plan
            .values
            .iter()
            .flat_map(|pair| pair.equality.fields.dropped.iter().map(|path| format!("{}.{path}", pair.name)));
        let ignored: Vec<String> =
            plan.only_in(SOURCE).iter().map(|column| column.name.clone()).chain(fields).collect();
        let mut notes: Vec<String> =
            std::mem::take(&mut plan.remarks.advice).into_iter().filter(|note| note.starts_with("--drop")).collect();
        let plan = Plan::new(&shapes, &keys, &rules)?;

        let mut is_kept = vec![false; columns.len()];
        incoming.columns.iter_mut().enumerate().for_each(|(index, column)| column.name = format!("\0{index}"));
        for (position, pair) in plan.pairs().enumerate() {
            let [own, given] = plan.sides.each_ref().map(|side| side.read[position]);
            let offered = offered_type(input, given, pair.forced, runtime)?;
            let kind = if offered == Type::Null { None } else { columns[own].kind.widened(&common_type([&offered])) };
            let is_plain = |kind: &Type| {
                kind.places().is_some() || matches!(kind, Type::Float(_) | Type::Bool | Type::Date | Type::Uuid)
            };
            let becomes_text =
                pair.forced == Some(ColumnType::Text) && offered.is_text() && is_plain(&columns[own].kind);
            let kind = kind.or(becomes_text.then_some(Type::Text));
            let kind = kind.filter(|kind| common_type([kind]) == *kind).unwrap_or(columns[own].kind.clone());
            let is_huge = |kind: &Type| matches!(kind, Type::Decimal { precision: 39.., .. });
            let kind = match kind {
                // Spark and DuckDB read no more digits. Each value is checked as it is stored.
                Type::Decimal { precision: 39.., scale } if !is_huge(&offered) && !is_huge(&columns[own].kind) => {
                    Type::Decimal { precision: 38, scale }
                }
                kind => kind,
            };
            // The year 9999 has no count of nanoseconds, say. The input's values must then fit the stored type.
            let may_not_fit = stored.get(own).is_some_and(|old| !old.kind.shares_cells_with(&kind) && !becomes_text);
            let fits = !may_not_fit || holds_history(&Column::new(&columns[own].name, kind.clone()))?;
            let kind = if fits { kind } else { columns[own].kind.clone() };
            if let (Type::Struct(old), Type::Struct(new)) = (&kind, &offered) {
                let lost: Vec<_> = old.iter().map(|field| &field.name).filter(|name| !has_column(new, name)).collect();
                notes.extend((!lost.is_empty()).then(|| {
                    format!("{} lacks its field {}, which is stored as NULL", quoted(&pair.name), listed(&lost, 5))
                }));
            }
            match stored.get(own) {
                Some(old) if old.kind != kind && !(old.kind.is_text() && kind.is_text()) => {
                    notes.push(format!("{} widens from {} to {kind}", quoted(&old.name), old.kind));
                }
                None if !stored.is_empty() => {
                    notes.push(format!("{} is a new column, and NULL in older rows", quoted(&pair.name)))
                }
                _ => {}
            }
            (columns[own].kind, is_kept[own]) = (kind, true);
            incoming.columns[given].name = pair.name.clone();
        }
        if let Some((dropped, _)) = stored.iter().zip(&is_kept).find(|(_, is_kept)| !**is_kept) {
            return Err(Error::usage(format!(
                "{} is stored, so it cannot be left out; --ignore keeps it from making rows updated",
                quoted(&dropped.name)
            )));
        }
        let columns: Vec<Column> =
            columns.into_iter().zip(is_kept).filter_map(|(column, is_kept)| is_kept.then_some(column)).collect();
        for (flag, name) in
            [("--operation-column", &settings.operation_column), ("--date-column", &settings.date_column)]
        {
            if has_column(&columns, name) {
                return Err(Error::usage(format!(
                    "the input's column {} has the name of an audit column; --drop it, or give {flag} on the first load",
                    quoted(name)
                )));
            }
        }
        let keys = plan.keys.iter().map(|key| key.name.clone()).collect();
        let mut conventions = incoming.conventions.clone();
        // Text from a later export is stored as it is spelled, so against text the input's own options hold.
        if settings.text_is_raw && !incoming.text.is_text_format {
            Arc::make_mut(&mut conventions).binary_format.get_or_insert(BinaryFormat::Raw);
        }
        Ok(Self {
            columns,
            incoming,
            conventions,
            rules: by_stored_name(&plan, ignored),
            keys,
            were_float32: HashSet::new(),
            notes,
        })
    }

    /// A float keeps its exact value when its column is widened, yet must go on equalling what it did: 0.1, say.
    pub fn recall_narrower_floats<'a>(&mut self, earlier: impl Iterator<Item = &'a StoredColumn>) {
        let narrow = Type::Float(FloatWidth::Single).to_string();
        self.were_float32 =
            earlier.filter(|column| column.kind.contains(&narrow)).map(|column| column.name.clone()).collect();
    }

    /// The columns of a stored table as a load reads them.
    pub fn with_audit(columns: &[Column]) -> Vec<Column> {
        let audit = [(OPERATION, Type::Text), (DATE, Type::Date), (ROW_NUMBER, Type::INT64)];
        columns.iter().cloned().chain(audit.map(|(name, kind)| Column::new(name, kind))).collect()
    }

    /// Plans a comparison of the stored rows with the input, or with other stored rows and their operations. Ignored
    /// columns are read but not compared, unless `all` are wanted.
    pub fn plan(&self, against_input: bool, all: bool) -> Result<Plan> {
        let text = TextTraits {
            is_text_format: false,
            is_json: false,
            has_doubtful_cells: false,
            has_ambiguous_nulls: false,
            is_from_mysql: false,
            ..self.incoming.text
        };
        let stored = Shape {
            columns: Self::with_audit(&self.columns),
            conventions: self.conventions.clone(),
            text,
            ..Shape::of_columns(Vec::new())
        };
        let incoming = if against_input {
            self.incoming.clone()
        } else {
            Shape { columns: stored.columns[..self.columns.len() + usize::from(!all)].to_vec(), ..stored.clone() }
        };
        let hidden: Vec<_> = incoming
            .columns
            .iter()
            .map(|column| column.name.clone())
            .filter(|name| against_input && name.starts_with('\0'))
            .collect();
        let carried = if all { Vec::new() } else { self.rules.carried.clone() };
        let mut plan =
            Plan::new(&[stored, incoming], &self.keys, &Rules { carried, ..self.rules.clone().drop(hidden) })?;
        // A stored struct has every field that it ever had.
        plan.keys.iter_mut().chain(&mut plan.values).for_each(|pair| pair.equality.domain.take_absent_for_null());
        for pair in plan.values.iter_mut().filter(|pair| against_input && self.were_float32.contains(&pair.name)) {
            pair.equality.tolerance.was_float32 = pair.kinds[SOURCE] != Type::Float(FloatWidth::Single);
        }
        Ok(plan)
    }
}

/// The type in which an input's column would be stored. CSV is text, unless `--type` says otherwise.
fn offered_type(input: &Table, column: usize, forced: Option<ColumnType>, runtime: &Runtime) -> Result<Type> {
    Ok(match (&input.columns[column].kind, forced) {
        (Type::Untyped, Some(ColumnType::Number)) => input.number_type(column, runtime)?,
        (Type::Untyped, Some(ColumnType::Boolean)) => Type::Bool,
        (Type::Untyped, Some(ColumnType::Date)) => Type::Date,
        (Type::Untyped, Some(ColumnType::Timestamp)) => Type::Timestamp(Unit::Micro, Some("UTC".into())),
        (Type::Untyped, Some(ColumnType::Json)) => Type::Document,
        (Type::Untyped, Some(ColumnType::Uuid)) => Type::Uuid,
        (Type::Untyped, Some(ColumnType::Binary)) => Type::Binary,
        (kind, _) => kind.clone(),
    })
}

/// The rules that fall on each of the plan's columns.
fn by_stored_name(plan: &Plan, carried: Vec<String>) -> Rules {
    let mut rules = Rules { carried, ..Rules::default() };
    for pair in plan.pairs() {
        let (name, text, tolerance) =
            (pair.name.clone(), pair.equality.interpreters[SOURCE].rules, &pair.equality.tolerance);
        rules.add_text_rules(&name, text);
        rules.types.extend(pair.forced.map(|kind| (name.clone(), kind)));
        rules.tolerance.own.extend(tolerance.absolute.as_ref().map(|amount| (name.clone(), amount.to_string())));
        rules.rel_tolerance.own.extend(tolerance.relative.as_ref().map(|share| (name.clone(), share.to_string())));
        rules.time_tolerance.own.extend(
            tolerance
                .time
                .map(|nanos| (name.clone(), format!("{}.{:09}s", nanos / 1_000_000_000, nanos % 1_000_000_000))),
        );
    }
    rules
}
