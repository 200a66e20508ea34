//! A bucket's keys as files in folders.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::bucket::Bucket;
use super::object::Object;
use crate::error::{Error, Result};
use crate::input::storage::blob::Blob;
use crate::input::storage::listing::Bytes;
use crate::input::storage::tree::Tree;
use crate::runtime::{Reservation, Runtime};

/// Once this many of a folder's folders have been listed one by one, all that is below it is listed at once.
const MOST_SIBLINGS: usize = 4;
/// What is kept of an object, beside its key.
const BYTES_PER_OBJECT: usize = 250;

/// Remembers what it has been told, so a table is listed once, and its objects are pinned to that listing.
pub(super) struct Listing {
    bucket: Bucket,
    most_bytes: usize,
    known: RefCell<Known>,
}

struct Known {
    /// The folders that have been listed, with their entries. A folder's entry is `None`.
    folders: HashMap<Key, BTreeMap<String, Option<ObjectMeta>>>,
    /// The folders below which everything has been listed.
    whole: HashSet<Key>,
    /// By folder: how many of its own have been listed.
    visits: HashMap<Key, usize>,
    /// What was asked about keys whose folders have not been listed.
    objects: HashMap<Key, Option<ObjectMeta>>,
    prefixes: HashMap<Key, bool>,
    bytes: usize,
    memory: Reservation,
}

impl Listing {
    pub fn new(bucket: Bucket, runtime: &Runtime) -> Self {
        let (folders, whole, visits, objects, prefixes) = Default::default();
        let known = Known { folders, whole, visits, objects, prefixes, bytes: 0, memory: runtime.scratch.charge(0) };
        Self { bucket, most_bytes: runtime.budget.largest_permit() / 4, known: known.into() }
    }

    fn ask<T, F>(&self, request: impl FnOnce(Arc<dyn ObjectStore>) -> F) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let answer = self.bucket.network.wait(request(self.bucket.store())).map_err(io::Error::other)?;
        answer.map_err(|cause| {
            let is_denied = matches!(cause, object_store::Error::PermissionDenied { .. });
            let kind = if is_denied { io::ErrorKind::PermissionDenied } else { io::ErrorKind::Other };
            io::Error::new(kind, self.bucket.downloads.server.failure(cause))
        })
    }

    /// What the listing of its folder says of `key`. `None` if that has not been listed.
    fn listed(&self, key: &Key) -> Option<Option<Option<ObjectMeta>>> {
        let known = self.known.borrow();
        Some(known.folders.get(&key.parent()?)?.get(key.filename()?).cloned())
    }

    fn object(&self, key: &Key) -> io::Result<Option<ObjectMeta>> {
        let known = self.listed(key).map(Option::flatten).or_else(|| self.known.borrow().objects.get(key).cloned());
        if let Some(found) = known.or(key.is_root().then_some(None)) {
            return Ok(found);
        }
        let own = key.clone();
        let found = self.ask(|store| async move {
            match store.head(&own).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found.map(Some),
            }
        })?;
        self.known.borrow_mut().objects.insert(key.clone(), found.clone());
        Ok(found)
    }

    fn is_prefix(&self, key: &Key) -> io::Result<bool> {
        let listed = self.listed(key).map(|entry| matches!(entry, Some(None)));
        if let Some(found) = listed.or_else(|| self.known.borrow().prefixes.get(key).copied()) {
            return Ok(found);
        }
        let own = key.clone();
        let found = self.ask(|store| async move { store.list(Some(&own)).next().await.transpose() })?.is_some();
        self.known.borrow_mut().prefixes.insert(key.clone(), found);
        Ok(found)
    }

    fn list(&self, folder: &Key) -> io::Result<()> {
        let busy_parent = folder.parent().filter(|parent| {
            let known = &mut *self.known.borrow_mut();
            let visits = known.visits.entry(parent.clone()).or_default();
            *visits += 1;
            *visits > MOST_SIBLINGS && known.whole.insert(parent.clone())
        });
        let (root, is_recursive) = busy_parent.map_or((folder.clone(), false), |parent| (parent, true));
        let (own, most) = (root.clone(), self.most_bytes / BYTES_PER_OBJECT);
        let (objects, prefixes) = self.ask(|store| async move {
            match is_recursive {
                true => Ok((store.list(Some(&own)).take(most + 1).try_collect().await?, Vec::new())),
                false => {
                    store.list_with_delimiter(Some(&own)).await.map(|found| (found.objects, found.common_prefixes))
                }
            }
        })?;
        let known = &mut *self.known.borrow_mut();
        known.bytes += objects.iter().map(|meta| BYTES_PER_OBJECT + 2 * meta.location.as_ref().len()).sum::<usize>();
        if known.bytes > self.most_bytes {
            return Err(io::Error::other(Error::resource(
                "its list of objects does not fit in memory; raise --memory",
            )));
        }
        known.memory.grow_to(known.bytes);
        let mut found = HashMap::from([(root.clone(), BTreeMap::new())]);
        let entries =
            objects.into_iter().map(|meta| (meta.location.clone(), Some(meta).filter(|meta| !is_marker(meta))));
        for (key, entry) in entries.chain(prefixes.into_iter().map(|prefix| (prefix, None))) {
            add(&mut found, &root, key, entry).map_err(io::Error::other)?;
        }
        // What was seen first stands.
        found.into_iter().for_each(|(key, entries)| _ = known.folders.entry(key).or_insert(entries));
        Ok(())
    }
}

/// Adds an entry to its folder, and each folder to its own, up to `root`.
fn add(
    folders: &mut HashMap<Key, BTreeMap<String, Option<ObjectMeta>>>,
    root: &Key,
    mut key: Key,
    mut entry: Option<ObjectMeta>,
) -> Result<()> {
    // Hadoop marks a folder with an empty object beside it.
    if key.as_ref().ends_with("_$folder$") {
        return Ok(());
    }
    while let Some((parent, name)) = key.parent().zip(key.filename()).filter(|_| key != *root) {
        let entries = folders.entry(parent.clone()).or_default();
        let kept = match (entries.remove(name), entry.take()) {
            (Some(Some(file)), None) | (Some(None), Some(file)) if file.size > 0 => {
                return Err(Error::input("an object below it has the name of a folder, so its files are in doubt"));
            }
            (Some(None), _) => None,
            (_, entry) => entry,
        };
        entries.insert(name.into(), kept);
        key = parent;
    }
    Ok(())
}

/// Consoles and Azure make a folder out of an empty object. The library drops the `/` that would tell it from a file.
fn is_marker(meta: &ObjectMeta) -> bool {
    // Hive's parts, such as `000001_0`, have no suffix either.
    let is_part = |name: &str| {
        name.contains('.')
            || name.starts_with("part-")
            || name.starts_with(|c: char| c.is_ascii_digit()) && name.contains('_')
    };
    meta.size == 0 && meta.location.filename().is_none_or(|name| !is_part(name) || name.contains('='))
}

fn key(path: &Path) -> io::Result<Key> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    let names: Vec<_> = names.map(|name| name.as_os_str().to_string_lossy()).collect();
    Key::parse(names.join("/")).map_err(io::Error::other)
}

impl Tree for Listing {
    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        match (self.has_folder(path)?, || self.object(&key(path)?)) {
            (true, _) => Ok(true),
            (false, object) => object()?
                .map(|_| false)
                .ok_or(io::Error::new(io::ErrorKind::NotFound, "no object has this key or prefix")),
        }
    }

    fn has_folder(&self, path: &Path) -> io::Result<bool> {
        let key = key(path)?;
        if key.is_root() || self.object(&key)?.is_none_or(|meta| meta.size == 0) {
            return Ok(key.is_root() || self.is_prefix(&key)?);
        }
        match self.is_prefix(&key) {
            found if path.as_os_str().as_encoded_bytes().ends_with(b"/") => found,
            Ok(true) => {
                Err(io::Error::other("an object and a folder both have this name; end it with / for the folder"))
            }
            // One may be allowed to read an object, and not to list any.
            Ok(false) | Err(_) => Ok(false),
        }
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let key = key(folder)?;
        if !self.known.borrow().folders.contains_key(&key) {
            self.list(&key)?;
        }
        // A listing of all that is below its parent has nothing of an empty folder.
        Ok(self.known.borrow_mut().folders.entry(key).or_default().keys().map(Into::into).collect())
    }

    fn bytes(&self, file: &Path) -> Result<Bytes> {
        let meta = key(file).and_then(|key| self.object(&key)).map_err(Error::input)?;
        let meta = meta.ok_or_else(|| Error::input("it is not there"))?;
        let Bucket { downloads, network, .. } = &self.bucket;
        Ok(Bytes::Blob(Blob::new(Object::new(meta.location.clone(), meta.size, Some(&meta), downloads, network))))
    }

    fn address(&self, path: &Path) -> PathBuf {
        format!("{}/{}", self.bucket.url, key(path).map_or(path.to_string_lossy().into(), String::from)).into()
    }
}
