//! One remote object, downloaded by ranges into a scratch file.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use futures_util::StreamExt;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::network::Network;
use crate::error::{Error, ErrorKind, Result};
use crate::input::storage::address::Address;
use crate::input::storage::blob::{BlobSource, Confirmation, ReadAt};
use crate::input::storage::faults::changed_while_read;
use crate::runtime::{Reservation, Runtime, Scratch, read_at, write_at};
use crate::wording::shortened;

/// A request asks for no more, so that several share the work and the first bytes come soon.
const MOST_PER_REQUEST: u64 = 8 << 20;
/// A request asks for no less, since its delay outweighs so few bytes.
const LEAST_PER_REQUEST: u64 = 128 << 10;
/// What is kept of each request.
const BYTES_PER_RANGE: usize = 200;

pub(super) struct Server {
    pub store: Arc<dyn ObjectStore>,
    /// Has the secrets that messages must not repeat.
    pub address: Address,
    pub serves_ranges: bool,
}

impl Server {
    pub fn failure(&self, cause: object_store::Error) -> Error {
        Error::input(format!("cannot read it: {}", self.address.scrub(&in_words(&cause))))
    }
}

/// The library's error with its causes, but without a server's answer or a URL's parameters. Either may repeat a
/// signature or a token.
pub(in crate::input) fn in_words(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code.to_string());
    let status = text.find("status code: ").map(|at| at + "status code: ".len());
    let after_status = status.and_then(|at| Some(at + text[at..].find(": ")? + 2));
    if let Some(body) = after_status.into_iter().chain(text.find(['<', '{', '\n'])).min() {
        text.replace_range(body.., &code.unwrap_or_default());
    } else if let Some(root) = std::iter::successors(error.source(), |cause| cause.source()).last() {
        let root = root.to_string();
        text += &if text.contains(&root) { String::new() } else { format!(": {root}") };
    }
    let words =
        text.split(' ').map(|word| if word.contains("://") { word.split('?').next().unwrap_or("") } else { word });
    let mut text = words.collect::<Vec<_>>().join(" ");
    for (name, value) in std::env::vars_os().filter(|(_, value)| value.len() >= 8) {
        if crate::input::storage::names_a_secret(&name.to_string_lossy()) {
            text = text.replace(&*value.to_string_lossy(), "…");
        }
    }
    shortened(text.trim_end_matches([':', ' ']), 600)
}

/// The downloads of one table, and the file that holds them.
pub(super) struct Downloads {
    pub server: Server,
    scratch: Arc<Scratch>,
    file: OnceLock<File>,
    end: AtomicU64,
    most_at_once: usize,
    backlog: Mutex<Backlog>,
}

/// The ranges that will be needed, in order.
struct Backlog {
    waiting: VecDeque<(Weak<Download>, Arc<CachedRange>)>,
    workers: usize,
    cached: usize,
    memory: Reservation,
}

impl Downloads {
    pub fn new(server: Server, network: &Network, runtime: &Runtime) -> Arc<Self> {
        let backlog = Backlog { waiting: VecDeque::new(), workers: 0, cached: 0, memory: runtime.scratch.charge(0) };
        Arc::new(Self {
            server,
            scratch: runtime.scratch.clone(),
            file: OnceLock::new(),
            end: 0.into(),
            most_at_once: network.requests,
            backlog: backlog.into(),
        })
    }

    fn file(&self) -> Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => self.scratch.file().map(|file| self.file.get_or_init(|| file)),
        }
    }

    /// Works through the backlog. A failure is kept in its range, for whoever reads that.
    async fn work(self: Arc<Self>) {
        loop {
            let (download, cached_range) = {
                let backlog = &mut *self.backlog.lock();
                let Some(next) = backlog.waiting.pop_front() else { return backlog.workers -= 1 };
                next
            };
            if let Some(download) = download.upgrade() {
                download.fetch(&cached_range).await;
            }
        }
    }
}

/// The bytes of one request.
struct CachedRange {
    range: Range<u64>,
    /// Where they are in the scratch file.
    place: OnceCell<std::result::Result<u64, (ErrorKind, String)>>,
}

/// What a request needs to know of its object.
struct Download {
    key: Key,
    size: u64,
    first_seen: OnceLock<Version>,
    downloads: Arc<Downloads>,
}

struct Version {
    tag: Option<String>,
    modified: i64,
}

impl Version {
    fn of(meta: &ObjectMeta) -> Self {
        Self { tag: meta.e_tag.clone(), modified: meta.last_modified.timestamp() }
    }

    fn is(&self, other: &Self) -> bool {
        match (&self.tag, &other.tag) {
            // Azure quotes a tag in a header, but not in a listing.
            (Some(own), Some(other)) => own.trim_matches('"') == other.trim_matches('"'),
            _ => self.modified == other.modified,
        }
    }
}

impl Download {
    async fn fetch(&self, cached_range: &CachedRange) {
        let download =
            async || self.download(&cached_range.range).await.map_err(|error| (error.kind(), error.to_string()));
        cached_range.place.get_or_init(download).await;
    }

    /// Asks for a range of the pinned version. The library retries what fails for a while, and resumes a broken body.
    async fn get(&self, range: Range<u64>) -> Result<object_store::GetResult> {
        let server = &self.downloads.server;
        // A weak tag matches nothing, by definition.
        let if_match =
            self.first_seen.get().and_then(|version| version.tag.clone()).filter(|tag| !tag.starts_with("W/"));
        let options =
            GetOptions { if_match, range: server.serves_ranges.then(|| range.into()), ..GetOptions::default() };
        let response = server.store.get_opts(&self.key, options).await.map_err(|cause| match cause {
            object_store::Error::Precondition { .. } => changed_while_read(),
            object_store::Error::NotFound { .. } => Error::input("it is listed, but it is not there any more"),
            cause => server.failure(cause),
        })?;
        let is_same = self.first_seen.get_or_init(|| Version::of(&response.meta)).is(&Version::of(&response.meta));
        if is_same && response.meta.size == self.size { Ok(response) } else { Err(changed_while_read()) }
    }

    async fn download(&self, range: &Range<u64>) -> Result<u64> {
        let (downloads, length) = (&*self.downloads, range.end - range.start);
        let mut body = self.get(range.clone()).await?.into_stream();
        let (place, mut received) = (downloads.end.fetch_add(length, Ordering::Relaxed), 0);
        while let Some(bytes) = body.next().await {
            let bytes = bytes.map_err(|cause| downloads.server.failure(cause))?;
            let start = received;
            received += bytes.len() as u64;
            if received > length {
                break;
            }
            write_at(downloads.file()?, place + start, &bytes).map_err(|cause| downloads.scratch.failure(cause))?;
        }
        match received == length {
            true => Ok(place),
            false => Err(Error::input(format!("the server sent {received} bytes where {length} were asked for"))),
        }
    }
}

pub(super) struct Object {
    download: Arc<Download>,
    /// By their starts. They do not overlap, so no byte is asked for twice.
    cached: Mutex<BTreeMap<u64, Arc<CachedRange>>>,
    failure: OnceLock<(ErrorKind, String)>,
    network: Arc<Network>,
}

impl Object {
    /// `seen` is what a listing said of it, if anything did.
    pub fn new(
        key: Key,
        size: u64,
        seen: Option<&ObjectMeta>,
        downloads: &Arc<Downloads>,
        network: &Arc<Network>,
    ) -> Self {
        let first_seen = seen.map_or_else(OnceLock::new, |meta| Version::of(meta).into());
        let download = Arc::new(Download { key, size, first_seen, downloads: downloads.clone() });
        Self { download, cached: Mutex::default(), failure: OnceLock::new(), network: network.clone() }
    }

    /// The range that has the byte at `start`, and whether it is new. A new one goes on to about `end`.
    fn cached_range(&self, start: u64, end: u64) -> (Arc<CachedRange>, bool) {
        let (Download { size, downloads, .. }, mut cached) = (&*self.download, self.cached.lock());
        if let Some((_, cached_range)) =
            cached.range(..=start).next_back().filter(|(_, cached_range)| cached_range.range.end > start)
        {
            return (cached_range.clone(), false);
        }
        let limit = cached.range(start..).next().map_or(*size, |(&next, _)| next);
        let end = end.clamp(start + LEAST_PER_REQUEST, start + MOST_PER_REQUEST);
        let end = if end + LEAST_PER_REQUEST >= limit { limit } else { end };
        let range = if downloads.server.serves_ranges { start..end } else { 0..*size };
        let cached_range = Arc::new(CachedRange { range, place: OnceCell::new() });
        cached.insert(cached_range.range.start, cached_range.clone());
        let backlog = &mut *downloads.backlog.lock();
        backlog.cached += 1;
        backlog.memory.grow_to(backlog.cached * BYTES_PER_RANGE);
        (cached_range, true)
    }

    /// Waits for a range, which is asked for at once if its turn has not come.
    fn place(&self, cached_range: &Arc<CachedRange>) -> Result<u64> {
        if !cached_range.place.initialized() {
            let (download, cached_range) = (self.download.clone(), cached_range.clone());
            self.network.wait(async move { download.fetch(&cached_range).await })?;
        }
        let place = cached_range.place.get().ok_or_else(|| Error::internal("a download has no result"))?;
        place.clone().map_err(|(kind, message)| Error::new(kind, message))
    }
}

impl BlobSource for Object {
    fn len(&self) -> u64 {
        self.download.size
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn failure(&self) -> Option<Error> {
        self.failure.get().map(|(kind, message)| Error::new(*kind, message))
    }

    fn read_ahead(&self, mut range: Range<u64>) {
        let downloads = &self.download.downloads;
        while range.start < range.end.min(self.len()) {
            let (cached_range, is_new) = self.cached_range(range.start, range.end);
            range.start = cached_range.range.end;
            let backlog = &mut *downloads.backlog.lock();
            backlog.waiting.extend(is_new.then(|| (Arc::downgrade(&self.download), cached_range)));
            if is_new && backlog.workers < downloads.most_at_once {
                backlog.workers += 1;
                self.network.handle.spawn(downloads.clone().work());
            }
        }
    }

    fn confirm(&self) -> Confirmation<'_> {
        if self.cached.lock().is_empty() {
            return Box::new(|| Ok(()));
        }
        // A signed URL allows no HEAD request. The byte is read so that the connection can be used again.
        let download = self.download.clone();
        let wait = self.network.start(async move {
            let response = download.get(0..1).await?;
            drop(if download.downloads.server.serves_ranges { response.bytes().await.ok() } else { None });
            Ok(())
        });
        Box::new(|| wait()?)
    }

    fn open(self: Arc<Self>) -> Result<Arc<dyn ReadAt>> {
        Ok(self)
    }
}

impl ReadAt for Object {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (cached_range, _) = self.cached_range(offset, offset + buffer.len() as u64);
        let place = self.place(&cached_range).map_err(|error| {
            self.failure.get_or_init(|| (error.kind(), error.to_string()));
            io::Error::other(error)
        })?;
        let place = place + (offset - cached_range.range.start);
        let length = buffer.len().min((cached_range.range.end - offset) as usize);
        read_at(self.download.downloads.file().map_err(io::Error::other)?, place, &mut buffer[..length])
            .map(|()| length)
    }
}
