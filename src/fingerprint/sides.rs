//! Opens the two sides of a comparison in which one or both are fingerprint files, and pairs their columns.

use std::path::Path;

use super::file::FileReader;
use super::header::{Field, Header};
use super::secret::Secret;
use super::table::{OpenTable, Request};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::input::{Input, ReadOptions, Table, idle_option};
use crate::plan::{Pair, Plan, SIDE_NAMES, SIDES, SOURCE, Shape, TARGET};
use crate::rules::{BOTH_SIDES, FILTER_FLAGS, Rules};
use crate::runtime::Runtime;
use crate::value::{Ambiguity, Column, Conventions, Type};
use crate::wording::quoted;

pub(super) enum Side {
    File(Box<FileReader>),
    Table(Box<OpenTable>),
}

/// Two sides whose rows are known by their keys and digests.
pub(crate) struct Digests {
    pub(super) sides: [Side; 2],
    pub(super) secret: Secret,
    /// Pairs all the columns. The keys have the types in which they are shown.
    pub plan: Plan,
    /// Those that were given, and the files' own.
    pub rules: Rules,
}

impl Side {
    pub fn header(&self) -> &Header {
        match self {
            Self::File(file) => &file.header,
            Self::Table(table) => &table.header,
        }
    }

    /// Its keys are known by their digests alone.
    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::File(file) if file.header.secret_id.is_some())
    }

    fn columns(&self) -> Vec<Column> {
        let keys = self.header().key.iter().enumerate().map(|(place, key)| match self {
            Self::Table(table) => Column::new(&key.name, table.plan.keys[place].kinds[TARGET].clone()),
            _ if self.is_hidden() => Column::new(&key.name, Type::Text),
            _ => key.clone(),
        });
        let mut columns: Vec<_> = keys.chain(self.header().values().map(Field::column)).collect();
        if let Self::Table(table) = self {
            columns.extend_from_slice(table.plan.only_in(TARGET));
        }
        columns
    }
}

/// The names of the columns of a fingerprint file.
pub(crate) fn column_names(input: &Input, redact: bool, runtime: &Runtime) -> Result<Vec<String>> {
    Ok(FileReader::open(input, redact, runtime)?.header.columns.into_iter().map(|field| field.name).collect())
}

impl Digests {
    pub fn open(
        inputs: [Input; 2],
        key: &[String],
        rules: &Rules,
        secret_file: Option<&Path>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (is_file, secret) = (inputs.each_ref().map(Input::is_fingerprint), Secret::read(secret_file)?);
        refuse_what_needs_values(rules, is_file)?;
        let (first, [source, target]) = (if is_file[SOURCE] { SOURCE } else { TARGET }, inputs);
        let (second, [input, other]) = (1 - first, if first == SOURCE { [source, target] } else { [target, source] });
        let open = |input: &Input, side: usize| {
            let file = FileReader::open(input, rules.redacts(), runtime);
            let file = file.and_then(|file| check_options(input, &file.header).map(|()| Box::new(file)));
            file.map_err(|error| error.within(SIDE_NAMES[side]))
        };
        let blame = |side: usize, name: &str, error: Error| error.within(name).within(SIDE_NAMES[side]);
        let file = open(&input, first)?;
        let like = &file.header;
        if secret.is_given() || !is_file[second] {
            like.check_secret(&secret).map_err(|error| blame(first, &file.name, error))?;
        }
        let other = if is_file[second] {
            let other = open(&other, second)?;
            let checks = [
                other.header.check_secret_id(like.secret_id.as_deref(), ", and the source without"),
                other.header.check_key(&like.key_names(), true),
                if key.is_empty() { Ok(()) } else { other.header.check_key(key, false) },
            ];
            checks.into_iter().collect::<Result<()>>().map_err(|error| blame(second, &other.name, error))?;
            Side::File(other)
        } else {
            let request = Request {
                key,
                rules,
                like: Some(like),
                side: Some(second),
                has_cells: like.has_cells,
                secret: &secret,
            };
            Side::Table(
                OpenTable::new(other, request, runtime).map_err(|error| error.within(SIDE_NAMES[second]))?.into(),
            )
        };
        let (key, all_rules) = (like.key_names(), like.with_its_rules(rules.clone()));
        let sides = if first == SOURCE { [Side::File(file), other] } else { [other, Side::File(file)] };

        let mut shapes = sides.each_ref().map(|side| Shape::of_columns(side.columns()));
        let mut mask = rules.mask.clone();
        if let Side::Table(table) = &sides[second] {
            // Its columns have the file's names by now.
            mask.columns = table.plan.pairs().filter(|pair| pair.masked).map(|pair| pair.name.clone()).collect();
            shapes[second] = Shape { columns: sides[second].columns(), ..Shape::of(&table.table) };
        }
        let mut plan = Plan::new(&shapes, &key, &Rules { mask, ..Rules::default() })?;
        for position in 0..plan.paired() {
            let fields = SIDES.map(|side| {
                let name = &shapes[side].columns[plan.sides[side].read[position]].name;
                sides[side].header().columns.iter().find(|field| field.name == *name)
            });
            if let [Some(source), Some(target)] = fields {
                source.check_like(target)?;
            }
        }
        // This plan has only stand-ins for the values.
        plan.remarks = plan.pairs().filter(|_| is_file == [true; 2]).filter_map(large_floats).collect();
        let [source, target] = sides.each_ref().map(Side::header);
        let has_text =
            |header: &Header| header.columns.iter().any(|own| own.kind == Type::Untyped && own.read_as.is_none());
        if source.conventions != target.conventions && has_text(source) && has_text(target) {
            plan.remarks.except(Exception::uncounted(
                ExceptionKind::Ambiguous,
                "text",
                Ambiguity::TwoReadings.reason(),
            ));
        }
        Ok(Self { sides, secret, plan, rules: all_rules })
    }

    pub fn table(&self, side: usize) -> Option<&Table> {
        if let Side::Table(table) = &self.sides[side] { Some(&table.table) } else { None }
    }

    pub fn has_cells(&self) -> bool {
        self.plan.is_keyed() && self.sides.iter().all(|side| side.header().has_cells)
    }

    pub fn has_secret(&self) -> bool {
        self.sides.iter().any(Side::is_hidden)
    }
}

/// A file has a float's shortest spelling, which for a large one names an integer that it does not hold.
fn large_floats(pair: &Pair) -> Option<Exception> {
    let may_differ = match &pair.kinds {
        [Type::Float(own), Type::Float(other)] => own != other,
        [Type::Float(_), exact] | [exact, Type::Float(_)] => exact.places().is_some(),
        _ => false,
    };
    let detail =
        format!("{}: a fingerprint does not tell a large float from the integer that it prints as", quoted(&pair.name));
    may_differ.then(|| Exception::uncounted(ExceptionKind::Ambiguous, "large floats", detail))
}

/// Refuses options that come too late: a fingerprint's table was read when it was made.
fn check_options(input: &Input, header: &Header) -> Result<()> {
    if !header.has_conventions && input.read_options(false)?.conventions != Conventions::default() {
        return Err(Error::usage(
            "the fingerprint was made with no option such as timeZone or dateFormat, and cannot be read with one now; give it to the other side alone",
        ));
    }
    let is_idle = |option: &&(String, String)| {
        !input.shared.contains(option)
            && (!input.is_one_of_many || ReadOptions::chooses_table(&option.0))
            && ReadOptions::known_name(&option.0)
                .is_some_and(|name| !["format", "endpoint", "region", "profile"].contains(&name))
    };
    input.options.iter().find(is_idle).map_or(Ok(()), |(name, _)| Err(idle_option(name, "a fingerprint")))
}

fn refuse_what_needs_values(rules: &Rules, is_file: [bool; 2]) -> Result<()> {
    if [&rules.tolerance, &rules.rel_tolerance, &rules.time_tolerance]
        .iter()
        .any(|given| given.values().next().is_some())
    {
        return Err(Error::usage("a fingerprint has no values to apply a tolerance to; round them in both tables"));
    }
    if let Some(place) =
        (0..=BOTH_SIDES).find(|&own| !rules.filters()[own].0.is_empty() && is_file.get(own) != Some(&false))
    {
        let advice = is_file
            .iter()
            .position(|is_file| !is_file)
            .map(|side| format!(", and the table with {}", FILTER_FLAGS[side]));
        return Err(Error::usage(format!(
            "{}: a fingerprint has no values to filter by; filter its table with --where when it is made{}",
            FILTER_FLAGS[place],
            advice.unwrap_or_default()
        )));
    }
    if rules.check_types {
        return Err(Error::usage("--check-types: a fingerprint is the same for any type that holds its values"));
    }
    let of_values = Rules {
        allow_duplicates: false,
        max_different: None,
        min_rows: None,
        mask: Default::default(),
        ..rules.clone()
    };
    match of_values.flags().first().filter(|_| is_file == [true; 2]) {
        Some(flag) => Err(Error::usage(format!("{flag}: two fingerprints keep the rules that they were made with"))),
        None => Ok(()),
    }
}
