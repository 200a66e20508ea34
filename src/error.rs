//! What can go wrong, and whose fault it is.

use std::fmt;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// The class of an [`Error`], for callers that react to each in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a column name or a job file is wrong.
    Usage,
    /// An input is missing, malformed or past a limit.
    Input,
    /// Something does not fit in the memory that was allowed.
    Resource,
    /// A result or a spill file could not be written.
    Output,
    /// The run was cancelled.
    Interrupted,
    /// A bug in rowdiff.
    Internal,
}

/// A failure, with a message that says where it happened and what to do about it.
///
/// The message is complete. If a library or the system failed, its error is also the [`source`](std::error::Error::source).
#[derive(Debug)]
pub struct Error(Box<Details>);

// The source is only ever read, so a panic cannot leave it half changed.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<BoxedError>,
    rank: u64,
}

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// What an error is made from: our own words, or a library's error, which becomes its source.
pub(crate) trait Reason: fmt::Display + Sized {
    fn into_source(self) -> Option<BoxedError> {
        None
    }
}

impl Reason for &str {}
impl Reason for String {}
impl Reason for &String {}

impl Reason for BoxedError {
    fn into_source(self) -> Option<BoxedError> {
        Some(self)
    }
}

macro_rules! reasons_with_a_source {
    ($($error:ty),*) => {$(
        impl Reason for $error {
            fn into_source(self) -> Option<BoxedError> {
                Some(Box::new(self))
            }
        }
    )*};
}

reasons_with_a_source!(
    std::io::Error,
    fmt::Error,
    std::num::TryFromIntError,
    std::path::StripPrefixError,
    arrow::error::ArrowError,
    parquet::errors::ParquetError,
    serde_json::Error,
    lz4_flex::block::DecompressError,
    rayon::ThreadPoolBuildError
);

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Reason) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), source: message.into_source(), rank: u64::MAX }))
    }

    pub(crate) fn usage(message: impl Reason) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn input(message: impl Reason) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn resource(message: impl Reason) -> Self {
        Self::new(ErrorKind::Resource, message)
    }

    pub(crate) fn missing_feature(feature: &str) -> Self {
        Self::input(format!("this build of rowdiff cannot read it, since it lacks the cargo feature {feature}"))
    }

    pub(crate) fn output(path: &std::path::Path, cause: impl Reason) -> Self {
        Self::new(ErrorKind::Output, format!("cannot write {}: {cause}", path.display())).caused_by(cause)
    }

    pub(crate) fn internal(message: impl Reason) -> Self {
        Self::new(ErrorKind::Internal, format!("a bug in rowdiff: {message}")).caused_by(message)
    }

    /// Records `cause` as the error's source, without changing the message.
    pub(crate) fn caused_by(mut self, cause: impl Reason) -> Self {
        self.0.source = cause.into_source();
        self
    }

    /// The same error in other words.
    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }

    /// Prefixes the message with `place`, unless the error is an interruption.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        if self.0.kind != ErrorKind::Interrupted {
            self.0.message = format!("{place}: {}", self.0.message);
        }
        self
    }

    /// When several threads fail, the lowest rank is reported: the fault that comes first in the input.
    pub(crate) fn ranked(mut self, rank: u64) -> Self {
        self.0.rank = rank;
        self
    }

    pub(crate) fn rank(&self) -> u64 {
        self.0.rank
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Runs `work`, turning a panic into the error that `on_panic` makes of its message.
pub(crate) fn catch_panic<T>(on_panic: fn(String) -> Error, work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        Err(on_panic(text.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap_or_default()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_may_be_moved_or_borrowed_into_catch_unwind() {
        let error = Error::input("bad");
        assert_eq!(std::panic::catch_unwind(|| error.kind()).ok(), Some(ErrorKind::Input));
        assert_eq!(std::panic::catch_unwind(move || error.to_string()).ok().as_deref(), Some("bad"));
    }
}
