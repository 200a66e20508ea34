//! Object stores and the web, through `object_store`. No code of ours outside this module is asynchronous.
//!
//! What is read of an object is downloaded once, into a scratch file, and read from there like a local file.

mod bucket;
mod listing;
mod network;
mod object;
mod pages;
mod profile;
mod web;

use std::path::{Path, PathBuf};

pub(in crate::input) use self::bucket::Bucket;
pub(in crate::input) use self::object::in_words;
use super::access::Access;
use super::address::WEB;
use super::tree::Tree;
use crate::error::Result;
use crate::runtime::Runtime;

/// The storage of a URL, and the URL's path in it.
pub(super) fn tree(scheme: &str, rest: &str, access: &Access, runtime: &Runtime) -> Result<(Box<dyn Tree>, PathBuf)> {
    if WEB.contains(&scheme) {
        let file = web::WebFile::new(&format!("{scheme}://{rest}"), runtime)?;
        let path = file.path();
        return Ok((Box::new(file), path));
    }
    let (bucket, key) = Bucket::of(scheme, rest, access, runtime)?;
    Ok((Box::new(listing::Listing::new(bucket, runtime)), Path::new("/").join(key)))
}

/// Where a library that uses a [`Bucket`]'s store must run its requests.
pub(in crate::input) fn executor(runtime: &Runtime) -> Result<tokio::runtime::Handle> {
    Ok(network::Network::of(runtime)?.handle.clone())
}
