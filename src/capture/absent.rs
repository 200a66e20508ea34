//! The stored columns that an input may lack: those that are retired, and those that came after its date.

use super::manifest::Manifest;
use super::request::LoadRequest;
use crate::error::{Error, Result};
use crate::input::Table;
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::value::{Column, has_column, loose_name, path_below};
use crate::wording::{listed, quoted};

/// These are NULL in the rows that the load writes, and make no row updated.
#[derive(Default)]
pub(super) struct Absent {
    pub retired: Vec<String>,
    /// Those of `retired` that this load retires.
    pub newly_retired: Vec<String>,
    pub not_yet_added: Vec<String>,
    /// Those of `retired` that are paths within a column.
    pub fields: Vec<String>,
}

impl Absent {
    pub fn find(
        stored: Option<(&Manifest, &[Column])>,
        incoming: &Table,
        date: &str,
        request: &LoadRequest,
        rules: &Rules,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (manifest, columns) = stored.map_or((None, &[][..]), |(manifest, columns)| (Some(manifest), columns));
        let given: std::collections::HashSet<_> =
            incoming.columns.iter().map(|column| loose_name(&column.name)).collect();
        let given = &given - &rules.drop.iter().map(|name| loose_name(name)).collect();
        let is_given = |name: &str| {
            let renames = rules.renames.iter().filter(|(own, _)| loose_name(own) == loose_name(name));
            renames.map(|(_, other)| &**other).chain([name]).any(|name| given.contains(&loose_name(name)))
        };
        let is_key =
            |name: &str| manifest.is_some_and(|manifest| manifest.settings.key.iter().any(|key| key.name == name));
        let day = manifest.and_then(|manifest| manifest.loads.iter().rfind(|day| *day.load.date <= *date));
        let (returned, retired): (Vec<_>, Vec<_>) =
            day.iter().flat_map(|day| day.load.retired.clone()).partition(|name| is_given(name));
        notes.extend(
            (!returned.is_empty())
                .then(|| format!("{} no longer retired, since the input has it", listed(&returned, 5))),
        );
        let is_field = |name: &String| {
            let mut paths = columns.iter().filter_map(|column| Some((column, path_below(name, &column.name)?)));
            !has_column(columns, name) && paths.any(|(column, path)| column.kind.has_field(path) != Some(false))
        };
        let mut absent = Self {
            fields: retired.iter().filter(|name| is_field(name)).cloned().collect(),
            retired,
            ..Self::default()
        };
        for name in &request.retire {
            if is_field(name) {
                if !absent.retired.contains(name) {
                    [&mut absent.retired, &mut absent.newly_retired, &mut absent.fields]
                        .into_iter()
                        .for_each(|names| names.push(name.clone()));
                }
                continue;
            }
            let exact = columns.iter().find(|column| column.name == *name);
            let column = exact.or_else(|| columns.iter().find(|column| loose_name(&column.name) == loose_name(name)));
            let refusal = |why: &str| Err(Error::usage(format!("--retire: {} {why}", quoted(name))));
            match column.map(|column| &column.name) {
                None => return refusal("is not one of the store's columns"),
                Some(name) if is_key(name) => return refusal("is a key"),
                Some(name) if is_given(name) => {
                    return refusal("is still in the input; --drop it too, or --ignore it instead");
                }
                Some(name) if absent.retired.contains(name) => {}
                Some(name) => [&mut absent.retired, &mut absent.newly_retired]
                    .into_iter()
                    .for_each(|names| names.push(name.clone())),
            }
        }

        if let Some(manifest) = manifest.filter(|manifest| date < manifest.latest_date()) {
            let then =
                day.filter(|day| !day.has_later_setup).map_or(&[][..], |day| &manifest.setups[day.setup].columns);
            let is_later = |name: &&String| {
                !is_given(name)
                    && !is_key(name)
                    && !absent.retired.contains(name)
                    && then.iter().all(|column| column.name != **name)
            };
            absent.not_yet_added = columns.iter().map(|column| &column.name).filter(is_later).cloned().collect();
            let names = &absent.not_yet_added;
            notes.extend(
                (!names.is_empty())
                    .then(|| format!("{} came after this date, and is NULL in its rows", listed(names, 5))),
            );
        }
        Ok(absent)
    }

    /// Gives the input these columns as NULLs, also in place of any that are dropped.
    pub fn fill(&self, incoming: &mut Table) {
        for name in self.names() {
            let dropped = incoming.columns.iter().position(|column| loose_name(&column.name) == loose_name(&name));
            dropped
                .into_iter()
                .for_each(|column| incoming.leave_out(column, &format!("{}, which is retired", quoted(&name))));
        }
        incoming.add_null_columns(self.names());
    }

    /// A retired field that the input has is retired no longer.
    pub fn check_fields(&mut self, incoming: &Table, notes: &mut Vec<String>, runtime: &Runtime) -> Result<()> {
        for name in self.fields.clone() {
            let has = incoming
                .field_path(&name)
                .map(|(column, path)| incoming.has_field(column, path, runtime))
                .transpose()?;
            if has != Some(Some(true)) {
                continue;
            }
            if self.newly_retired.contains(&name) {
                return Err(Error::usage(format!(
                    "--retire: {} is still in the input; --drop it too, or --ignore it instead",
                    quoted(&name)
                )));
            }
            [&mut self.retired, &mut self.fields].into_iter().for_each(|names| names.retain(|own| *own != name));
            notes.push(format!("{} no longer retired, since the input has it", quoted(&name)));
        }
        Ok(())
    }

    /// The whole columns.
    pub fn names(&self) -> Vec<String> {
        self.retired.iter().filter(|name| !self.fields.contains(name)).chain(&self.not_yet_added).cloned().collect()
    }
}
