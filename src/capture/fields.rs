//! Takes the fields that `--drop` and `--select` leave out from an input, so that they are never stored.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::input::Table;
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::value::FieldChoice;
use crate::wording::quoted;

/// The rules are left with whole columns alone.
pub(super) fn choose(incoming: &mut Table, rules: &mut Rules, runtime: &Runtime) -> Result<()> {
    let mut choices = BTreeMap::<usize, FieldChoice>::new();
    let given_name = |name: &String| {
        let mut renamed = rules
            .renames
            .iter()
            .filter_map(|(stored, given)| Some(format!("{given}.{}", crate::value::path_below(name, stored)?)));
        renamed.find(|own| !own.ends_with('.') && incoming.field_path(own).is_some()).unwrap_or(name.clone())
    };
    let (dropped, selected): (Vec<_>, Vec<_>) =
        (rules.drop.iter().map(given_name).collect(), rules.select.iter().map(given_name).collect());
    rules.drop.clear();
    for name in dropped {
        match incoming.field_path(&name) {
            Some((column, path)) => choices.entry(column).or_default().dropped.push(path.into()),
            None => rules.drop.push(name),
        }
    }
    for (name, given) in rules.select.iter_mut().zip(&selected) {
        let Some((column, path)) = incoming.field_path(given) else { continue };
        if incoming.has_field(column, path, runtime)? == Some(false) {
            return Err(Error::usage(format!("--select: the input has no field {}", quoted(given))));
        }
        name.clone_from(&incoming.columns[column].name);
        choices.entry(column).or_default().selected.extend((!selected.contains(name)).then(|| path.into()));
    }
    choices.into_iter().for_each(|(column, choice)| incoming.choose_fields(column, choice));
    Ok(())
}
