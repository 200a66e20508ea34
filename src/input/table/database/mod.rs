//! Tables and queries of databases, through ADBC or MySQL's own protocol. Nothing is ever written to one.

#[cfg(feature = "databases")]
mod answer;
#[cfg(feature = "databases")]
mod decimals;
#[cfg(feature = "databases")]
mod mysql;

#[cfg(feature = "databases")]
mod driver;
#[cfg(feature = "databases")]
mod generic;
#[cfg(feature = "databases")]
mod postgres;
#[cfg(feature = "databases")]
mod query;
#[cfg(feature = "databases")]
mod session;
#[cfg(feature = "databases")]
mod sqlite;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};

use crate::input::format::{Format, Part, ReadOptions};
use crate::input::storage::{is_object_store, split_url};
use crate::runtime::Runtime;
use crate::sql::Sql;
use crate::wording::listed;

/// The Python that has loaded this library, if one has. Its packages are searched for drivers first.
pub(crate) static PYTHON: OnceLock<PathBuf> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Vendor {
    Postgres,
    Mysql,
    Sqlite,
    Duckdb,
    Other,
}

impl Vendor {
    /// Whose database `path` is, if it is one. A `driver` that is given for both sides leaves a table of files as it is.
    pub fn of(path: &Path, driver: Option<&str>) -> Option<Self> {
        let (text, url) = (path.to_str()?, split_url(path));
        let scheme = url.as_ref().map_or("", |(scheme, _)| scheme.trim_start_matches("jdbc:"));
        let is_file = || {
            let has_format = scheme.is_empty() && !matches!(Format::by_extension(path), Ok(None));
            text == "-" || path.is_dir() || is_object_store(scheme) || has_format
        };
        match driver.map(|driver| Path::new(driver).file_name().unwrap_or_default().to_string_lossy()) {
            _ if matches!(scheme.split('+').next(), Some("postgresql" | "postgres")) => Some(Self::Postgres),
            _ if matches!(scheme.split('+').next(), Some("mysql" | "mariadb")) => Some(Self::Mysql),
            _ if text.starts_with("sqlite:") && !path.exists() => Some(Self::Sqlite),
            _ if text.starts_with("duckdb:") && !path.exists() => Some(Self::Duckdb),
            _ if let Some(vendor) = Self::of_file(path) => Some(vendor),
            Some(_) if is_file() => None,
            Some(driver) if driver.contains("duckdb") => Some(Self::Duckdb),
            Some(driver) if driver.contains("postgres") => Some(Self::Postgres),
            Some(driver) if driver.contains("sqlite") => Some(Self::Sqlite),
            driver => driver.map(|_| Self::Other),
        }
    }

    /// Goes by the first bytes of a file whose name gives no format.
    fn of_file(path: &Path) -> Option<Self> {
        let mut head = [0; 16];
        (matches!(Format::by_extension(path), Ok(None)) && path.is_file())
            .then(|| File::open(path)?.read_exact(&mut head))?
            .ok()?;
        match &head {
            b"SQLite format 3\0" => Some(Self::Sqlite),
            [.., b'D', b'U', b'C', b'K', _, _, 0, 0] => Some(Self::Duckdb),
            _ => None,
        }
    }
}

/// The file of a `sqlite:` or `duckdb:` URI. After three slashes, SQLAlchemy means a relative path and others an absolute one.
pub(super) fn database_file(uri: &Path) -> PathBuf {
    let Some(rest) = uri.to_str().and_then(|text| text.strip_prefix("sqlite:").or(text.strip_prefix("duckdb:"))) else {
        return uri.into();
    };
    let relative = rest.strip_prefix("///").map(Path::new).filter(|path| path.exists());
    let plain = Path::new(rest.strip_prefix("//").unwrap_or(rest));
    relative.filter(|_| !plain.exists()).unwrap_or(plain).into()
}

/// A table, by its name among the others and by the value of the option `dbtable` that reads it.
pub(super) struct TableName {
    pub name: String,
    pub option: String,
}

/// What a patch must know of the table that it writes to.
#[derive(Default)]
pub(crate) struct WriteLimits {
    /// The columns that the database computes.
    pub computed: Vec<String>,
    /// The columns in which it may put a value of its own for NULL.
    pub never_null: Vec<String>,
    pub cannot_roll_back: bool,
}

/// What each vendor's database does in its own way.
pub(super) trait Database: Send + Sync {
    /// `None` if it is not known.
    fn sql(&self) -> Option<Sql>;

    /// The tables and the views of a schema, or of the only one.
    fn tables(&self, schema: Option<&str>) -> Result<Vec<TableName>>;

    /// Makes it an error if rows are hidden from this user.
    fn require_every_row(&self) -> Result<()> {
        Ok(())
    }

    /// The columns of a table's primary key, if it has one.
    fn primary_key(&self, table: &str) -> Result<Vec<String>>;

    /// Those of the table that has this name in SQL.
    fn write_limits(&self, _name: &str) -> Result<WriteLimits> {
        Ok(WriteLimits::default())
    }

    /// Lets go of the tables that have been read.
    fn release_locks(&self) -> Result<()> {
        Ok(())
    }

    /// A table's name in SQL, from the option `dbtable`.
    fn name(&self, table: &str) -> Result<String>;

    /// A query for all the rows of the table that has this name in SQL.
    fn select(&self, name: &str) -> Result<String> {
        Ok(format!("SELECT * FROM {name}"))
    }

    /// The rows of a query, as they are when it is read.
    fn part(&self, query: &str, runtime: &Runtime) -> Result<Arc<dyn Part>>;
}

#[cfg(feature = "databases")]
pub(super) fn connect(
    uri: &Path,
    vendor: Vendor,
    options: &ReadOptions,
    runtime: &Runtime,
) -> Result<Box<dyn Database>> {
    let session = |uri: &str| session::Session::connect(uri, vendor, options, runtime);
    Ok(match (vendor, uri.to_string_lossy()) {
        (Vendor::Postgres, uri) => Box::new(postgres::Postgres::new(session(&postgres::plain_uri(&uri))?)?),
        (Vendor::Mysql, uri) => Box::new(mysql::Mysql::open(&uri, options, runtime)?),
        (Vendor::Sqlite, _) => Box::new(sqlite::Sqlite::open(&database_file(uri), options, runtime)?),
        (Vendor::Duckdb, text) if text == ":memory:" || database_file(uri).is_file() => {
            Box::new(generic::Generic::new(session(&database_file(uri).to_string_lossy())?, true))
        }
        (Vendor::Duckdb, _) => return Err(Error::input("cannot open it: there is no such file")),
        // A driver may create the file that it does not find.
        (Vendor::Other, text) if !text.contains([':', '=', '@']) && text.contains('.') && !uri.exists() => {
            return Err(Error::input("cannot open it: there is no such file"));
        }
        (Vendor::Other, uri) => Box::new(generic::Generic::new(session(&uri)?, false)),
    })
}

#[cfg(not(feature = "databases"))]
pub(super) fn connect(_: &Path, _: Vendor, _: &ReadOptions, _: &Runtime) -> Result<Box<dyn Database>> {
    Err(Error::missing_feature("databases"))
}

/// What the option `dbtable` or `query` names.
pub(super) struct Query {
    pub database: Box<dyn Database>,
    /// The table's name in SQL, if it is one.
    pub table: Option<String>,
    /// It ends with a line break, so that a comment in it swallows nothing.
    pub text: String,
}

pub(super) fn query(database: Box<dyn Database>, options: &ReadOptions) -> Result<Query> {
    if options.table.is_some() {
        database.require_every_row()?;
    }
    let table = options
        .table
        .iter()
        .filter(|table| !is_subquery(table))
        .map(|table| database.name(table))
        .next()
        .transpose()?;
    let query = match (&options.table, &options.query) {
        _ if let Some(name) = &table => database.select(name)?,
        (Some(subquery), _) => format!("SELECT * FROM {subquery}"),
        (None, Some(query)) => query.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).into(),
        (None, None) => {
            let names: Vec<_> = database.tables(None).into_iter().flatten().map(|table| table.name).collect();
            let names = if names.is_empty() { String::new() } else { format!("; it has {}", listed(&names, 8)) };
            return Err(Error::usage(format!("name a table with the option dbtable, or give the option query{names}")));
        }
    };
    Ok(Query { database, table, text: format!("{query}\n") })
}

/// As in Spark, the option `dbtable` may be a query in brackets with an alias.
pub(super) fn is_subquery(table: &str) -> bool {
    let inside = table.trim_start().strip_prefix('(').map(|rest| rest.trim_start().to_ascii_lowercase());
    inside.is_some_and(|inside| ["select", "with", "values"].iter().any(|word| inside.starts_with(word)))
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
