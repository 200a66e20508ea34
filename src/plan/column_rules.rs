//! Resolves the user's rules, which name columns, into the rules of each column.

use super::names::Names;
use crate::error::Result;
use crate::exception::Remarks;
use crate::options::{PerColumn, Scope};
use crate::rules::{Rules, parse_amount, parse_time_tolerance};
use crate::value::{FieldChoice, TextRules, Tolerance};
use crate::wording::listed;

/// The rules that fall on one column.
#[derive(Clone, Default)]
pub(super) struct ColumnRules {
    pub forced: Option<crate::rules::ColumnType>,
    pub text: TextRules,
    pub tolerance: Tolerance,
    pub has_own_tolerance: bool,
    pub masked: bool,
    pub fields: FieldChoice,
}

impl ColumnRules {
    pub fn resolve(names: &Names, rules: &Rules, remarks: &mut Remarks) -> Result<Vec<Self>> {
        let mut all = vec![Self::default(); names.entries.len()];
        for (name, kind) in &rules.types {
            all[names.find(name, "--type")?].forced = Some(*kind);
        }
        let mut switch = |scope: &Scope, flag: &str, field: &dyn Fn(&mut Self) -> &mut bool| {
            all.iter_mut().for_each(|column_rules| *field(column_rules) = scope.all);
            scope.columns.iter().try_for_each(|name| names.find(name, flag).map(|entry| *field(&mut all[entry]) = true))
        };
        for (place, scope) in rules.clone().text_scopes().into_iter().enumerate() {
            switch(scope, TextRules::FLAGS[place].0, &|own| Vec::from(own.text.each_mut()).swap_remove(place))?;
        }
        switch(&rules.mask, "--mask", &|column_rules| &mut column_rules.masked)?;

        let mut set = |given: &PerColumn, flag: &str, apply: fn(&mut Tolerance, &str) -> Result<()>| {
            if let Some(text) = &given.general {
                all.iter_mut().try_for_each(|column_rules| apply(&mut column_rules.tolerance, text))?;
            }
            given.own.iter().try_for_each(|(name, text)| {
                let column_rules = &mut all[names.find(name, flag)?];
                column_rules.has_own_tolerance = true;
                apply(&mut column_rules.tolerance, text)
            })
        };
        set(&rules.tolerance, "--tolerance", |tolerance, text| {
            parse_amount(text).map(|amount| tolerance.absolute = Some(amount))
        })?;
        set(&rules.rel_tolerance, "--rel-tolerance", |tolerance, text| {
            parse_amount(text).map(|share| tolerance.relative = Some(share))
        })?;
        set(&rules.time_tolerance, "--time-tolerance", |tolerance, text| {
            parse_time_tolerance(text).map(|nanos| tolerance.time = Some(nanos))
        })?;
        for (own, other, flag) in [
            (&rules.tolerance, &rules.rel_tolerance, "--rel-tolerance"),
            (&rules.rel_tolerance, &rules.tolerance, "--tolerance"),
        ] {
            let is_overridden =
                |name: &String| other.general.is_none() || other.own.iter().any(|(column, _)| column == name);
            let both: Vec<_> = own.own.iter().map(|(name, _)| name).filter(|name| !is_overridden(name)).collect();
            remarks.advice.extend((!both.is_empty()).then(|| {
                format!("the general {flag} also applies to {}; {flag} COL=0 turns it off there", listed(&both, 5))
            }));
        }
        Ok(all)
    }
}
