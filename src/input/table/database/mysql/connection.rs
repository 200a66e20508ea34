//! A connection that cannot write, with settings under which every server gives the same values.

use std::sync::Arc;
use std::time::Duration;

use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, Opts, OptsBuilder, Row, SslOpts, Statement};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::input::storage::Address;
use crate::input::table::database::session::Wording;
use crate::runtime::{Progress, Runtime};

/// Each statement is a transaction of its own, and so reads the rows as they are when it starts.
const SETTINGS: [&str; 3] = [
    "SET NAMES utf8mb4",
    "SET SESSION sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00', autocommit = 1, sql_auto_is_null = 0, \
     sql_select_limit = 18446744073709551615, net_write_timeout = 86400, wait_timeout = 86400",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
];
/// A little more than the largest record.
const MOST_PACKET_BYTES: usize = 65 << 20;

#[derive(Clone)]
pub(super) struct Connection {
    /// `None` once an answer was left unread.
    connection: Arc<Mutex<Option<Conn>>>,
    wording: Wording,
    progress: Progress,
}

/// The settings of a URI, and whether it may do without TLS. Its parameters are named as in MySQL's own client.
fn settings(uri: &str) -> Result<(OptsBuilder, bool)> {
    let rest = uri.split_once("://").map_or(uri, |(_, rest)| rest);
    let (place, parameters) = rest.split_once('?').unwrap_or((rest, ""));
    let given = Opts::from_url(&format!("mysql://{place}"))
        .map_err(|_| Error::usage("it is not of the form mysql://USER@HOST:PORT/DATABASE"))?;
    let password = given.get_pass().map(String::from).or_else(|| std::env::var("MYSQL_PWD").ok());
    let mut builder = OptsBuilder::from_opts(given).pass(password).prefer_socket(false).init(SETTINGS.into());
    let (mut mode, mut authority) = (None, None);
    for parameter in parameters.split('&').filter(|own| !own.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
        match &*name.to_ascii_lowercase().replace(['-', '_'], "") {
            "sslmode" => mode = Some(value.to_ascii_lowercase().replace('-', "_")),
            "sslca" => authority = Some(std::path::PathBuf::from(value)),
            "socket" => builder = builder.socket(Some(value)),
            "user" => builder = builder.user(Some(value)),
            "password" => builder = builder.pass(Some(value)),
            _ => return Err(Error::usage("its parameters may be ssl-mode, ssl-ca, socket, user and password")),
        }
    }
    let mode = mode.unwrap_or(if authority.is_some() { "verify_ca" } else { "preferred" }.into());
    let (has_authority, tls) = (authority.is_some(), SslOpts::default().with_root_cert_path(authority));
    let tls = match &*mode {
        "disabled" => None,
        "preferred" | "required" if !has_authority => {
            Some(tls.with_danger_accept_invalid_certs(true).with_danger_skip_domain_validation(true))
        }
        "preferred" | "required" | "verify_ca" => Some(tls.with_danger_skip_domain_validation(true)),
        "verify_identity" => Some(tls),
        _ => return Err(Error::usage("ssl-mode is disabled, preferred, required, verify_ca or verify_identity")),
    };
    let builder = builder.ssl_opts(tls).max_allowed_packet(Some(MOST_PACKET_BYTES)).stmt_cache_size(2);
    Ok((
        builder.tcp_connect_timeout(Some(Duration::from_secs(30))).tcp_keepalive_time_ms(Some(60_000)),
        mode == "preferred",
    ))
}

/// An error without the library's name for its kind.
fn in_words(cause: mysql::Error) -> String {
    match cause {
        mysql::Error::MySqlError(own) => own.message,
        mysql::Error::IoError(own) => own.to_string(),
        mysql::Error::DriverError(own) => own.to_string(),
        mysql::Error::CodecError(own) => format!("the connection broke: {own}"),
        other => other.to_string(),
    }
}

impl Connection {
    pub fn open(uri: &str, redact: bool, runtime: &Runtime) -> Result<Self> {
        let wording = Wording { address: Address::new(uri), redact };
        if wording.address.is_ambiguous {
            return Err(Error::usage("its password has @, /, ? or #; percent-encode that, or set MYSQL_PWD instead"));
        }
        let ((builder, may_be_plain), own) = (settings(uri)?, wording.clone());
        let connection = runtime.progress.cancellable(move || {
            let connection = match Conn::new(builder.clone()) {
                Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if may_be_plain => {
                    Conn::new(builder.ssl_opts(None))
                }
                connection => connection,
            };
            connection.map_err(|cause| own.of("cannot connect", &in_words(cause)))
        })?;
        Ok(Self { connection: Arc::new(Some(connection).into()), wording, progress: runtime.progress.clone() })
    }

    fn failure(&self, cause: mysql::Error) -> Error {
        self.wording.of_rows(in_words(cause))
    }

    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Conn) -> mysql::Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        self.progress.cancellable(move || {
            call(own.connection.lock().as_mut().ok_or_else(closed)?).map_err(|cause| own.failure(cause))
        })
    }

    /// The rows of a short answer, as text. NULL is empty.
    pub fn texts(&self, sql: String) -> Result<Vec<Vec<String>>> {
        let text = |value| {
            if let mysql::Value::Bytes(bytes) = value { String::from_utf8_lossy(&bytes).into() } else { String::new() }
        };
        self.call(move |connection| connection.query_map(sql, |row: Row| row.unwrap().into_iter().map(text).collect()))
    }

    /// Passes on the rows of a statement for as long as `each` returns true. It blocks.
    pub fn for_each_row(&self, statement: &Statement, mut each: impl FnMut(Row) -> Result<bool>) -> Result<()> {
        let mut held = self.connection.lock();
        let mut connection = held.take().ok_or_else(closed)?;
        // Dropping an answer would read all the rest of it, so the connection is closed instead.
        let mut rows =
            std::mem::ManuallyDrop::new(connection.exec_iter(statement, ()).map_err(|cause| self.failure(cause))?);
        let is_like = |(own, announced): (&mysql::Column, &mysql::Column)| own.name_ref() == announced.name_ref();
        if rows.columns().as_ref().len() != statement.columns().len()
            || !rows.columns().as_ref().iter().zip(&*statement.columns()).all(is_like)
        {
            return Err(Error::input("its columns changed while it was read"));
        }
        for row in &mut *rows {
            if !each(row.map_err(|cause| self.failure(cause))?)? {
                return Ok(());
            }
        }
        drop(std::mem::ManuallyDrop::into_inner(rows));
        *held = Some(connection);
        Ok(())
    }
}

fn closed() -> Error {
    Error::input("the connection is closed")
}
