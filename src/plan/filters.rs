//! Gives each side its filter, with the columns read as the comparison will read them.

use super::column_rules::ColumnRules;
use super::names::Names;
use super::pair::{Pair, Role};
use super::shape::{SIDE_NAMES, SIDES, SOURCE, Shape, TARGET};
use crate::error::{Error, Result};
use crate::filter::{Expression, Filter, FilterColumn};
use crate::rules::{BOTH_SIDES, FILTER_FLAGS, Rules};
use crate::value::{Domain, Type, Zone};
use crate::wording::quoted;

/// The expressions that filter a side, each with its place among the rules' filters.
fn expressions(rules: &Rules, side: usize) -> Result<Vec<(usize, Expression)>> {
    let parse = |place: usize| rules.expression(place).map(|own| own.map(|own| (place, own))).transpose();
    [BOTH_SIDES, side].into_iter().filter_map(parse).collect()
}

/// A side's filter if every column were text. `own_names` gives the side's spelling of names.
pub(super) fn likely_filter(
    rules: &Rules,
    side: usize,
    own_names: impl Fn(&[String]) -> Vec<String>,
) -> Option<Filter> {
    let mut filter = None::<Filter>;
    for (_, expression) in expressions(rules, side).ok()? {
        let filter = filter.get_or_insert_default();
        let names = own_names(&expression.names).into_iter().zip(filter.columns.len()..);
        let columns: Vec<_> = names.map(|(name, index)| FilterColumn::assumed(index, name)).collect();
        filter.add(&expression, &columns, Zone::UTC).ok()?;
    }
    filter
}

/// The names that a side's conditions use.
pub(super) fn filtered_names(rules: &Rules, side: usize) -> Vec<String> {
    expressions(rules, side).into_iter().flatten().flat_map(|(_, expression)| expression.names).collect()
}

pub(super) fn filters(shapes: &[Shape; 2], rules: &Rules) -> Result<[Option<Filter>; 2]> {
    let mut filters = [None::<Filter>, None];
    if !rules.has_filter() {
        return Ok(filters);
    }
    let names = Names::pair(shapes, &rules.renames, rules.redacts())?;
    let column_rules = ColumnRules::resolve(&names, rules, &mut Default::default())?;
    for side in SIDES {
        for (place, expression) in expressions(rules, side)? {
            let flag = FILTER_FLAGS[place];
            let column = |name: &String| {
                let entry = match names.lookup(name, flag)? {
                    // It may be a value in the wrong quotes.
                    None if rules.redacts() => {
                        let advice = "a value goes in single quotes (names are not shown under --mask)";
                        return Err(Error::usage(format!("{flag} names a column that neither table has; {advice}")));
                    }
                    found => found.ok_or_else(|| names.unknown(name, flag))?,
                };
                let column = filter_column(side, names.entries[entry], shapes, &column_rules[entry]);
                let (name, own, other) = (quoted(name), SIDE_NAMES[side], FILTER_FLAGS[1 - side]);
                match column {
                    None => Err(Error::usage(format!(
                        "{flag}: the {own} has no column {name}; {other} filters the other side alone"
                    ))),
                    Some(FilterColumn { kind: Type::Unreadable(reason), .. }) => {
                        Err(Error::input(format!("{flag}: {own}: column {name}: {reason}")))
                    }
                    Some(column) => Ok(column),
                }
            };
            let columns = expression.names.iter().map(column).collect::<Result<Vec<_>>>()?;
            // One condition must mean the same instants on both sides.
            let is_shared = place == BOTH_SIDES || rules.source_filter == rules.target_filter;
            let zone = shapes[if is_shared { SOURCE } else { side }].conventions.zone();
            filters[side]
                .get_or_insert_default()
                .add(&expression, &columns, zone)
                .map_err(|error| error.within(flag))?;
        }
    }
    Ok(filters)
}

/// `None` if the side lacks the column. `indices` are its places in both tables.
fn filter_column(
    side: usize,
    indices: [Option<usize>; 2],
    shapes: &[Shape; 2],
    rules: &ColumnRules,
) -> Option<FilterColumn> {
    let (index, shape) = (indices[side]?, &shapes[side]);
    let own = &shape.columns[index];
    let pair = |columns, shapes: &[Shape; 2]| Pair::new(columns, shapes, Role::Key, rules, &mut Default::default());
    let paired = indices[SOURCE]
        .zip(indices[TARGET])
        .map(|(source, target)| pair([&shapes[SOURCE].columns[source], &shapes[TARGET].columns[target]], shapes));
    // A column that has nothing in common with a partner is read as its own type.
    let pair = paired
        .filter(|pair| pair.equality.domain != Domain::Any)
        .unwrap_or_else(|| pair([own, own], &[shape.clone(), shape.clone()]));
    Some(FilterColumn {
        index,
        name: own.name.clone(),
        kind: own.kind.clone(),
        interpreter: pair.equality.interpreters[side].clone(),
        domain: pair.equality.domain,
        has_doubtful_cells: pair.has_doubtful_cells[side],
        is_plain_csv: own.kind == Type::Untyped && !shape.text.has_dialect,
        is_untyped: pair.kinds == [Type::Untyped, Type::Untyped] && rules.forced.is_none(),
        is_masked: rules.masked,
    })
}
