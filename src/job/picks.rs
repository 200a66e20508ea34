//! The list of `--tables=LIST`, which picks and pairs the tables of a set.

use crate::error::{Error, Result};
use crate::input::name_matches;
use crate::value::loose_name;
use crate::wording::{nearest, quoted};

#[derive(Default)]
pub(super) struct Picks<'a> {
    /// Globs.
    wanted: Vec<&'a str>,
    unwanted: Vec<&'a str>,
    pub renames: Vec<(String, String)>,
}

fn matches(glob: &str, name: &str) -> bool {
    loose_name(glob) == loose_name(name) || name_matches(&glob.trim().to_lowercase(), &name.to_lowercase())
}

impl<'a> Picks<'a> {
    /// Refuses an item that picks none of the sides' tables, since it may be misspelt.
    pub fn new(items: &'a [String], tables: &[Vec<&str>; 2]) -> Result<Self> {
        let mut picks = Self::default();
        let lacking = |item: &str, place: &str, names: &[&str]| {
            let near = nearest(item, names.iter().copied())
                .map_or(String::new(), |(near, _)| format!("; the nearest is {}", quoted(near)));
            Error::usage(format!("--tables: {place} no table {}{near}", quoted(item)))
        };
        for item in items {
            let is_name = tables.iter().flatten().any(|name| name == item);
            match (item.strip_prefix('!'), item.split_once('=')) {
                (Some(glob), _) if !is_name => picks.unwanted.push(glob),
                (_, Some((source, target))) if !is_name => {
                    for ((name, own), side) in
                        [source, target].into_iter().zip(tables).zip(["the source has", "the target has"])
                    {
                        own.iter()
                            .find(|own| loose_name(own) == loose_name(name))
                            .ok_or_else(|| lacking(name, side, own))?;
                    }
                    picks.renames.push((source.into(), target.into()));
                }
                _ if tables.iter().flatten().any(|name| matches(item, name)) => picks.wanted.push(item),
                _ => return Err(lacking(item, "the sides have", &tables.concat())),
            }
        }
        Ok(picks)
    }

    /// Whether a table is compared, given the names that the sides have for it.
    pub fn has(&self, names: [Option<&str>; 2]) -> bool {
        let is_in = |globs: &[&str]| globs.iter().any(|glob| names.iter().flatten().any(|name| matches(glob, name)));
        let is_renamed =
            self.renames.iter().any(|(source, _)| names[0].is_some_and(|own| loose_name(own) == loose_name(source)));
        is_renamed || (self.wanted.is_empty() || is_in(&self.wanted)) && !is_in(&self.unwanted)
    }
}
