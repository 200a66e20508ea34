//! Reads a profile's keys from AWS's file of credentials.

use std::path::PathBuf;

use object_store::aws::AwsCredential;

use crate::error::{Error, Result};
use crate::wording::quoted;

pub(super) fn credential(profile: &str) -> Result<AwsCredential> {
    let own = std::env::var_os("AWS_SHARED_CREDENTIALS_FILE").map(PathBuf::from);
    let file = own.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".aws/credentials"));
    let text = std::fs::read_to_string(&file).unwrap_or_default();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let is_heading = |line: &str| {
        line.strip_prefix('[').and_then(|rest| rest.split_once(']')).is_some_and(|(name, _)| name.trim() == profile)
    };
    let section = lines.skip_while(|line| !is_heading(line)).skip(1).take_while(|line| !line.starts_with('['));
    let value = |wanted: &str| {
        let mut settings = section.clone().filter_map(|line| line.split_once('='));
        settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim().to_string())
    };
    let (key_id, secret_key) = value("aws_access_key_id").zip(value("aws_secret_access_key")).ok_or_else(|| {
        Error::usage(format!(
            "{} has no keys for the profile {}; `aws configure export-credentials --format env` prints those of any other kind of profile",
            file.display(),
            quoted(profile)
        ))
    })?;
    Ok(AwsCredential { key_id, secret_key, token: value("aws_session_token") })
}
