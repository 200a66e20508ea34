//! Rules as the fields of a job's `params`, read and written.

use serde_json::{Map, Value, json};

use super::object::{JsonObject, names, scalar, scalars_by_name};
use crate::error::{Error, Result};
use crate::rules::{PerColumn, Rules, Scope};

pub(super) const PARAMS: &[&str] = &[
    "dataset_name",
    "primary_keys",
    "tables",
    "select_cols",
    "drop_cols",
    "test_params",
    "rename",
    "by_position",
    "types",
    "tolerance",
    "rel_tolerance",
    "time_tolerance",
    "trim",
    "ignore_case",
    "empty_is_null",
    "ignore_order",
    "mask",
    "allow_duplicates",
    "where",
    "source_where",
    "target_where",
    "max_different",
    "min_rows",
    "check_types",
    "checksums",
    "secret_file",
    "changed_rows",
    "patch",
    "patch_options",
];
/// In the order of `Rules::filters`.
const FILTERS: [&str; 3] = ["source_where", "target_where", "where"];
const COLUMNS: &str = "a list of column names";

pub(super) fn read_rules(fields: &mut JsonObject) -> Result<Rules> {
    let mut rules = Rules::default()
        .select(fields.optional("select_cols", COLUMNS, names)?.filter(|names| *names != ["*"]).unwrap_or_default())
        .drop(fields.optional("drop_cols", COLUMNS, names)?.unwrap_or_default())
        .by_position(fields.switch("by_position")?)
        .allow_duplicates(fields.switch("allow_duplicates")?)
        .check_types(fields.switch("check_types")?);
    for (place, field) in FILTERS.into_iter().enumerate() {
        rules.filters[place] =
            fields.optional(field, "a condition in SQL, or a list of them", names)?.unwrap_or_default();
    }
    rules.criteria.max_different = fields.optional("max_different", "a number, or a share such as \"0.1%\"", scalar)?;
    rules.criteria.min_rows = fields.optional("min_rows", "a whole number", Value::as_u64)?;
    rules.renames =
        fields.optional("rename", "an object of source names and target names", scalars_by_name)?.unwrap_or_default();
    for (column, kind) in
        fields.optional("types", "an object of column names and types", scalars_by_name)?.unwrap_or_default()
    {
        rules =
            rules.column_type(&column, kind.parse().map_err(|error: Error| error.within(fields.place_of("types")))?);
    }
    for (field, setting) in [
        ("tolerance", &mut rules.tolerance),
        ("rel_tolerance", &mut rules.rel_tolerance),
        ("time_tolerance", &mut rules.time_tolerance),
    ] {
        let by_column = |value: &Value| scalars_by_name(value).or_else(|| Some(vec![("*".into(), scalar(value)?)]));
        for (column, value) in
            fields.optional(field, "a value, or an object of values by column", by_column)?.unwrap_or_default()
        {
            setting.set(Some(column.as_str()).filter(|&column| column != "*"), &value);
        }
    }
    for (field, scope) in [
        ("trim", &mut rules.trim),
        ("ignore_case", &mut rules.ignore_case),
        ("empty_is_null", &mut rules.empty_is_null),
        ("ignore_order", &mut rules.ignore_order),
        ("mask", &mut rules.mask),
    ] {
        let columns =
            |value: &Value| value.as_bool().map(|all| vec!["*".to_string(); all.into()]).or_else(|| names(value));
        for column in fields.optional(field, "true, or a list of column names", columns)?.unwrap_or_default() {
            scope.add(Some(column.as_str()).filter(|&column| column != "*"));
        }
    }
    Ok(rules)
}

pub(crate) fn rules_from_json(fields: Map<String, Value>) -> Result<Rules> {
    read_rules(&mut JsonObject::new("rules".into(), Value::Object(fields), PARAMS)?)
}

/// Writes the rules that are set, and leaves out the others.
pub(crate) fn rules_to_json(rules: &Rules) -> Map<String, Value> {
    let by_column = |given: &PerColumn| -> Value {
        let general = given.general.iter().map(|value| ("*".to_string(), value.clone()));
        general.chain(given.own.iter().cloned()).collect()
    };
    let scope = |scope: &Scope| if scope.all { json!(true) } else { json!(scope.columns) };
    let optional = [
        ("select_cols", json!(rules.select)),
        ("drop_cols", json!(rules.drop)),
        ("rename", rules.renames.iter().cloned().collect()),
        ("by_position", json!(rules.by_position)),
        ("types", rules.types.iter().map(|(column, kind)| (column.clone(), kind.name())).collect()),
        ("tolerance", by_column(&rules.tolerance)),
        ("rel_tolerance", by_column(&rules.rel_tolerance)),
        ("time_tolerance", by_column(&rules.time_tolerance)),
        ("trim", scope(&rules.trim)),
        ("ignore_case", scope(&rules.ignore_case)),
        ("empty_is_null", scope(&rules.empty_is_null)),
        ("ignore_order", scope(&rules.ignore_order)),
        ("mask", scope(&rules.mask)),
        ("allow_duplicates", json!(rules.criteria.allow_duplicates)),
        ("max_different", json!(rules.criteria.max_different)),
        ("min_rows", json!(rules.criteria.min_rows)),
        ("check_types", json!(rules.criteria.check_types)),
    ];
    let filters = FILTERS
        .into_iter()
        .zip(&rules.filters)
        .map(|(field, conditions)| (field, if let [only] = &conditions[..] { json!(only) } else { json!(conditions) }));
    let given = optional
        .into_iter()
        .chain(filters)
        .filter(|(_, value)| ![json!([]), json!({}), json!(false), json!(null)].contains(value));
    given.map(|(field, value)| (field.into(), value)).collect()
}
