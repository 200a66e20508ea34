//! What one load is asked to do.

use std::path::PathBuf;

use crate::rules::Rules;
use crate::runtime::Resources;

#[derive(Clone, Debug, Default)]
pub(super) struct LoadRequest {
    pub store: PathBuf,
    pub keys: Vec<String>,
    pub ignore: Option<Vec<String>>,
    pub date: Option<String>,
    pub partial: bool,
    pub backfill: bool,
    pub retire: Vec<String>,
    pub max_deleted: f64,
    pub max_updated: f64,
    pub dry_run: bool,
    pub rules: Rules,
    pub reset_rules: bool,
    pub operation_column: Option<String>,
    pub date_column: Option<String>,
    pub resources: Resources,
}
