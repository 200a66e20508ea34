//! Matches names: the two tables' with each other, and the user's with theirs.

use std::collections::HashMap;

use super::{SIDE_NAMES, SIDES, SOURCE, Shape, TARGET};
use crate::error::{Error, Result};
use crate::input::DIALECT_HINT;
use crate::rules::Rules;
use crate::value::loose_name;
use crate::wording::{listed, nearest, quoted, shell_word};

pub(crate) struct Names<'a> {
    sides: [Index<'a>; 2],
    /// Each column's index on each side: the source's columns in order, then the target's own.
    pub entries: Vec<[Option<usize>; 2]>,
    entry_of: [Vec<usize>; 2],
}

struct Index<'a> {
    names: Vec<&'a str>,
    exact: HashMap<&'a str, usize>,
    loose: HashMap<String, Vec<usize>>,
    /// In a file that lacks its header the names are values, so under a mask errors do not list them.
    redact: bool,
    /// The table is delimited text that is read without a dialect.
    may_be_dump: bool,
    wrapped_in: Option<&'a str>,
}

impl<'a> Index<'a> {
    fn new(names: Vec<&'a str>) -> Self {
        let (mut exact, mut loose) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (position, &name) in names.iter().enumerate() {
            exact.insert(name, position);
            loose.entry(loose_name(name).into()).or_default().push(position);
        }
        Self { names, exact, loose, redact: false, may_be_dump: false, wrapped_in: None }
    }

    fn of_columns(Shape { columns, text, wrapped_in, .. }: &'a Shape, redact: bool) -> Self {
        let names = columns.iter().map(|column| column.name.as_str()).collect();
        Self {
            redact,
            wrapped_in: wrapped_in.as_deref(),
            may_be_dump: text.is_delimited && !text.has_dialect,
            ..Self::new(names)
        }
    }

    fn loosely(&self, name: &str) -> &[usize] {
        self.loose.get(&*loose_name(name)).map_or(&[], Vec::as_slice)
    }

    fn lookup(&self, name: &str, flag: &str) -> Result<Option<usize>> {
        match (self.exact.get(name), self.loosely(name)) {
            (Some(&position), _) | (None, &[position]) => Ok(Some(position)),
            (None, []) => Ok(None),
            (None, several) => {
                let names: Vec<_> = several.iter().map(|&position| self.names[position]).collect();
                let names = if self.redact { "one of several columns".into() } else { listed(&names, 4) };
                Err(Error::usage(format!("{flag}: {} could be {names}; spell it exactly", quoted(name))))
            }
        }
    }

    /// The error for a name that this side lacks.
    fn lacks(&self, name: &str, side: usize, flag: &str) -> Error {
        let advice = match self.names[..] {
_ if let Some(path) = self.wrapped_in => unwrapping(path, side),
            ["_c0", "_c1", ..] | ["_c0"] => {
                "its columns are _c0 and so on; if its first line names them, set the option header to true, or else name them with the option columns or --by-position".into()
            }
            [only] if !self.redact && only.contains([',', ';', '\t', '|', ' ', ':']) => {
                format!("its only column is {}; if that is several, set the option sep", quoted(only))
            }
            ref names => suggestion(name, names, self.redact),
        };
        let hint = if self.may_be_dump && flag == "--key" && !advice.ends_with('?') { DIALECT_HINT } else { "" };
        Error::usage(format!("{flag}: the {} has no column {}; {advice}{hint}", SIDE_NAMES[side], quoted(name)))
    }
}

/// The advice for a side whose rows seem to be in an array at this path.
pub(super) fn unwrapping(path: &str, side: usize) -> String {
    format!(
        "if its rows are in {}, give --{}-option {}",
        quoted(path),
        SIDE_NAMES[side],
        shell_word(&format!("path={path}"))
    )
}

fn suggestion(name: &str, names: &[&str], redact: bool) -> String {
    match nearest(name, names.iter().copied()) {
        _ if redact => "check its header (the names are not listed under --mask)".into(),
        Some((near, edits)) if edits <= name.len().div_ceil(3) => format!("did you mean {}?", quoted(near)),

        Some((near, _)) if names.len() > 8 => format!("the nearest is {}, among {}", quoted(near), listed(names, 8)),
        _ => format!("the columns are {}", listed(names, 8)),
    }
}

/// The error for a name in `--drop` that no column has, if one of `columns` was probably meant. That column would
/// otherwise be compared, stored or shown.
pub(crate) fn near_miss<'a>(name: &str, columns: impl Iterator<Item = &'a str>, rules: &Rules) -> Option<Error> {
    let bare = |name: &str| loose_name(name).replace(['_', '-', ' ', '.'], "");
    let is_near = |column: &&str| {
        let edits = nearest(name, [*column]).map_or(usize::MAX, |(_, edits)| edits);
        edits <= (name.len() / 5).clamp(1, 3).min(name.len() / 3) || bare(column) == bare(name)
    };
    let mut kept =
        columns.filter(is_near).filter(|column| rules.drop.iter().all(|own| loose_name(own) != loose_name(column)));
    let advice = suggestion(name, &[kept.next()?], rules.redacts());
    Some(Error::usage(format!("--drop: there is no column {}, but one is nearly so named; {advice}", quoted(name))))
}

impl<'a> Names<'a> {
    /// Pairs two tables' columns.
    pub fn pair(shapes: &'a [Shape; 2], renames: &[(String, String)], redact: bool) -> Result<Self> {
        Self::new(shapes.each_ref().map(|shape| Index::of_columns(shape, redact)), renames)
    }

    /// Pairs the tables of two sets, as columns are paired.
    pub fn of_tables(names: [Vec<&'a str>; 2], renames: &[(String, String)]) -> Result<Self> {
        Self::new(names.map(Index::new), renames)
            .map_err(|error| error.reworded(|text| text.replacen("--rename", "--tables", 1)))
    }

    /// Pairs by rename, then by exact name, then ignoring case and spaces where only one pairing is possible.
    fn new(sides: [Index<'a>; 2], renames: &[(String, String)]) -> Result<Self> {
        let mut partners = SIDES.map(|side| vec![None; sides[side].names.len()]);
        for (source_name, target_name) in renames {
            let find = |side: usize, name: &str| {
                sides[side].lookup(name, "--rename")?.ok_or_else(|| sides[side].lacks(name, side, "--rename"))
            };
            let (source, target) = (find(SOURCE, source_name)?, find(TARGET, target_name)?);
            let earlier = (partners[SOURCE][source].replace(target), partners[TARGET][target].replace(source));
            if earlier != (None, None) && earlier != (Some(target), Some(source)) {
                return Err(Error::usage(format!(
                    "--rename: {} or {} is renamed twice",
                    quoted(source_name),
                    quoted(target_name)
                )));
            }
        }
        for exactly in [true, false] {
            for (source, &name) in sides[SOURCE].names.iter().enumerate() {
                let free = |side: usize| {
                    sides[side]
                        .loosely(name)
                        .iter()
                        .copied()
                        .filter(|&at| partners[side][at].is_none())
                        .collect::<Vec<_>>()
                };
                let target = match exactly {
                    true => sides[TARGET].exact.get(name).copied(),
                    false => {
                        if let ([_], [target]) = (&free(SOURCE)[..], &free(TARGET)[..]) {
                            Some(*target)
                        } else {
                            None
                        }
                    }
                };
                if let Some(target) =
                    target.filter(|&target| partners[SOURCE][source].is_none() && partners[TARGET][target].is_none())
                {
                    (partners[SOURCE][source], partners[TARGET][target]) = (Some(target), Some(source));
                }
            }
        }
        let mut entries: Vec<_> =
            partners[SOURCE].iter().enumerate().map(|(source, &target)| [Some(source), target]).collect();
        let mut entry_of = [(0..entries.len()).collect(), Vec::new()];
        for (target, &source) in partners[TARGET].iter().enumerate() {
            entry_of[TARGET].push(source.unwrap_or(entries.len()));
            entries.extend(source.is_none().then_some([None, Some(target)]));
        }
        Ok(Self { sides, entries, entry_of })
    }

    /// A column's name in the source or, if the source lacks it, in the target.
    pub fn name(&self, entry: usize) -> &'a str {
        let spelled = |side: usize| Some(self.sides[side].names[self.entries[entry][side]?]);
        spelled(SOURCE).or_else(|| spelled(TARGET)).unwrap_or_default()
    }

    pub fn lookup(&self, name: &str, flag: &str) -> Result<Option<usize>> {
        let exact = SIDES.into_iter().find(|&side| self.sides[side].exact.contains_key(name));
        let side = exact.unwrap_or(if self.sides[SOURCE].loosely(name).is_empty() { TARGET } else { SOURCE });
        Ok(self.sides[side].lookup(name, flag)?.map(|position| self.entry_of[side][position]))
    }

    pub fn find(&self, name: &str, flag: &str) -> Result<usize> {
        self.lookup(name, flag)?.ok_or_else(|| self.unknown(name, flag))
    }

    pub fn unknown(&self, name: &str, flag: &str) -> Error {
        let names: Vec<_> = (0..self.entries.len()).map(|entry| self.name(entry)).collect();
        Error::usage(format!(
            "{flag}: neither table has a column {}; {}",
            quoted(name),
            suggestion(name, &names, self.sides[SOURCE].redact)
        ))
    }

    /// Finds a key column, which both sides must have.
    pub fn key(&self, name: &str) -> Result<usize> {
        let Some(entry) = self.lookup(name, "--key")? else {
            return Err(self.sides[SOURCE].lacks(name, SOURCE, "--key"));
        };
        match self.entries[entry].iter().position(Option::is_none) {
            Some(side) => Err(Error::usage(format!(
                "{} (--rename pairs columns of different names)",
                self.sides[side].lacks(name, side, "--key")
            ))),
            None => Ok(entry),
        }
    }
}
