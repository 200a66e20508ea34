//! Joins what a load asks for with what the store remembers.

use super::manifest::{FIRST_OPTIONS, KeyColumn, Settings, can_name_folders};
use super::request::LoadRequest;
use crate::error::{Error, Result};
use crate::input::{Input, ReadOptions};
use crate::options::{Command, Options};
use crate::plan::{Pair, Plan};
use crate::rules::Rules;
use crate::value::{Domain, Type, loose_name};
use crate::wording::{listed, quoted};

/// The settings of this load. Its key is as it was typed, until `settle_key`.
pub(super) fn resolve(request: &LoadRequest, stored: Option<&Settings>) -> Result<(Settings, Rules)> {
    request.rules.check_for(
        Command::Capture,
        "a store holds one real row for each key of the whole table, and a load has no verdict",
    )?;
    for (flag, percent) in [("--max-deleted", request.max_deleted), ("--max-updated", request.max_updated)] {
        if !(0.0..=100.0).contains(&percent) {
            return Err(Error::usage(format!("{flag} must be from 0% to 100%")));
        }
    }
    let mut settings = stored.cloned().map_or_else(|| first_settings(request), Ok)?;
    let audit = [
        ("--operation-column", &request.operation_column, &settings.operation_column),
        ("--date-column", &request.date_column, &settings.date_column),
    ];
    if let Some((flag, _, name)) =
        audit.iter().find(|(_, given, name)| given.as_ref().is_some_and(|given| given != *name))
    {
        return Err(Error::usage(format!("{flag}: the store calls it {}, and that cannot change", quoted(name))));
    }
    if request.reset_rules {
        (settings.rules, settings.ignore) = Default::default();
        // These say what the stored values mean, so only the option itself takes one back.
        settings.options.retain(|(name, _)| FIRST_OPTIONS.iter().any(|(own, _)| own == name));
    }
    settings.ignore = request.ignore.clone().unwrap_or(settings.ignore);
    let earlier = Rules::take_from(&mut settings.rules.clone(), "the store's rules")?.renames;
    let renames = if request.rules.renames.is_empty() { Vec::new() } else { joined(earlier, &request.rules.renames) };
    settings.rules.extend(Rules { renames, ..request.rules.clone() }.to_json());
    let rules = Rules::take_from(&mut settings.rules.clone(), "the store's rules")?;
    rules.check()?;

    let names = |keys: &mut dyn Iterator<Item = &String>| {
        let stored_name = |name: &String| {
            rules.renames.iter().find(|(_, incoming)| incoming == name).map_or(name, |(stored, _)| stored).clone()
        };
        keys.map(|name| loose_name(&stored_name(name)).into_owned()).collect::<std::collections::BTreeSet<_>>()
    };
    if !request.keys.is_empty()
        && names(&mut request.keys.iter()) != names(&mut settings.key.iter().map(|key| &key.name))
    {
        return Err(Error::usage(format!(
            "--key: the store's key is {}, and that cannot change",
            listed(&settings.key_names(), 10)
        )));
    }
    let rules = settings.key_rules(rules);
    Ok((settings, rules))
}

/// The earlier renames and the new ones, which may call a column by the name that an earlier one gave it.
fn joined(mut renames: Vec<(String, String)>, new: &[(String, String)]) -> Vec<(String, String)> {
    let is_same = |a: &str, b: &str| loose_name(a) == loose_name(b);
    let stored_name = |name: &String| {
        let by = |side: fn(&(String, String)) -> &String| renames.iter().find(|own| is_same(side(own), name));
        by(|own| &own.0).or_else(|| by(|own| &own.1)).map_or(name, |own| &own.0).clone()
    };
    let new: Vec<_> = new.iter().map(|(name, given)| (stored_name(name), given.clone())).collect();
    renames.retain(|old| !new.iter().any(|new| is_same(&old.0, &new.0) || is_same(&old.1, &new.1)));
    [renames, new].concat()
}

fn may_hold_lists(key: &Pair) -> bool {
    key.kinds[0].is_nested() || key.kinds[0] == Type::Json || key.equality.domain == Domain::Json
}

fn first_settings(request: &LoadRequest) -> Result<Settings> {
    if request.keys.is_empty() {
        return Err(Error::usage(format!(
            "nothing is loaded at {} yet, and the first load needs --key",
            request.store.display()
        )));
    }
    let operation_column = request.operation_column.clone().unwrap_or("row_opern".into());
    let date_column = request.date_column.clone().unwrap_or("rec_eff_dt".into());
    if !can_name_folders(&date_column) {
        return Err(Error::usage(
            "--date-column takes a name of letters, digits, _ and -, that starts with a letter or a digit",
        ));
    }
    if operation_column.trim().is_empty() || loose_name(&operation_column) == loose_name(&date_column) {
        return Err(Error::usage("--operation-column and --date-column take two different names"));
    }
    let key = request.keys.iter().map(|name| KeyColumn { name: name.clone(), ..KeyColumn::default() }).collect();
    Ok(Settings { key, operation_column, date_column, ..Settings::default() })
}

impl Settings {
    pub fn key_names(&self) -> Vec<String> {
        self.key.iter().map(|key| key.name.clone()).collect()
    }

    /// Gives the input the remembered options that it lacks, and remembers its own.
    pub fn share_options(&mut self, input: &mut Input) {
        let lasting = input
            .options
            .iter()
            .filter_map(|(name, value)| Some((ReadOptions::lasting_name(name)?.to_string(), value.clone())));
        let own: Vec<_> = lasting.collect();
        self.options.retain(|(name, _)| own.iter().all(|(given, _)| given != name));
        // Today's export may be in a format that has no use for some of them.
        input.shared.extend(self.options.clone());
        input.options.splice(..0, self.options.clone());
        self.options.extend(own);
        self.options.sort_by(|a, b| a.0.cmp(&b.0));
    }

    /// Notes on the remembered rules that these settings no longer have.
    pub fn replacements(&self, before: &Self) -> Vec<String> {
        let rules = before.rules.iter().filter(|&(field, value)| self.rules.get(field) != Some(value));
        let rules =
            rules.map(|(field, value)| format!("the remembered rule {field} was {value}, and is replaced or cleared"));
        let options = before.options.iter().filter(|option| !self.options.contains(option));
        let rules = rules.chain(options.map(|(name, value)| {
            format!("the remembered option {name} was {}, and is replaced or cleared", quoted(value))
        }));
        let compared: Vec<_> = before.ignore.iter().filter(|name| !self.ignore.contains(name)).collect();
        rules.chain((!compared.is_empty()).then(|| format!("{} no longer ignored", listed(&compared, 5)))).collect()
    }

    /// Adds the rules that normalise the key, which hold whatever else is replaced or reset.
    pub fn key_rules(&self, mut rules: Rules) -> Rules {
        for key in &self.key {
            rules.add_text_rules(&key.name, key.rules);
            rules.types.splice(..0, key.read_as.map(|kind| (key.name.clone(), kind)));
        }
        rules
    }

    /// Records how the plan normalises the key, or refuses a plan that does so otherwise than before.
    pub fn settle_key(&mut self, plan: &Plan, is_first: bool) -> Result<()> {
        let found = plan.keys.iter().map(|pair| {
            let mut rules = pair.equality.interpreters[0].rules;
            rules.ignore_order &= may_hold_lists(pair);
            KeyColumn { name: pair.name.clone(), rules, read_as: pair.forced }
        });
        if is_first {
            self.key = found.collect();
            return Ok(());
        }
        for ((now, before), pair) in found.zip(&self.key).zip(&plan.keys) {
            let may_hold_text = matches!(pair.kinds[0], Type::Text | Type::Untyped | Type::Json | Type::Document)
                || pair.kinds[0].is_nested();
            if now.read_as != before.read_as || (may_hold_text && now != *before) {
                let name = quoted(&before.name);
                return Err(Error::usage(format!(
                    "how the key {name} is normalised cannot change; name the other columns in --trim=COLS, --ignore-case=COLS, --empty-is-null=COLS, --ignore-order=COLS and --type"
                )));
            }
        }
        Ok(())
    }
}
