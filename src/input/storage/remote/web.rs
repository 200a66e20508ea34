//! One file on a web server.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::http::HttpBuilder;
use object_store::path::Path as Key;
use object_store::{ClientOptions, GetOptions, HeaderMap, HeaderValue, ObjectMeta, ObjectStore};
use percent_encoding::percent_decode_str;
use url::Url;

use super::bucket::TIMEOUTS;
use super::network::Network;
use super::object::{Downloads, Object, Server};
use crate::error::{Error, Result};
use crate::input::storage::address::Address;
use crate::input::storage::blob::Blob;
use crate::input::storage::listing::Bytes;
use crate::input::storage::tree::Tree;
use crate::runtime::Runtime;

pub(super) struct WebFile {
    url: Url,
    meta: ObjectMeta,
    downloads: Arc<Downloads>,
    network: Arc<Network>,
}

impl WebFile {
    pub fn new(given: &str, runtime: &Runtime) -> Result<Self> {
        let (address, network) = (Address::new(given), Network::of(runtime)?);
        let url = Url::parse(given).ok().filter(|_| !address.is_ambiguous);
        let mut url =
            url.ok_or_else(|| Error::usage("it is not a valid URL; percent-encode any @, /, ? or # in a password"))?;
        let options =
            TIMEOUTS.into_iter().fold(ClientOptions::new(), |options, (key, value)| options.with_config(key, value));
        let options = options.with_allow_http(url.scheme() == "http").with_default_headers(take_login(&mut url)?);
        let store = HttpBuilder::new()
            .with_url(url.as_str())
            .with_client_options(options)
            .with_http_connector(super::pages::WholeListings)
            .build();
        let store: Arc<dyn ObjectStore> = Arc::new(store.map_err(|_| Error::usage("it is not a valid URL"))?);
        let mut server = Server { store: store.clone(), address, serves_ranges: true };
        // A signed URL allows no HEAD request.
        let first = network.wait(async move {
            let get = async |options| store.get_opts(&Key::default(), options).await.map(|response| response.meta);
            match get(GetOptions::default().with_range(Some(0..1))).await {
                Err(object_store::Error::NotSupported { .. }) => {
                    get(GetOptions::default()).await.map(|meta| (meta, false))
                }
                first => first.map(|meta| (meta, true)),
            }
        });
        let meta;
        (meta, server.serves_ranges) = first?.map_err(|cause| server.failure(cause))?;
        Ok(Self { url, meta, downloads: Downloads::new(server, &network, runtime), network })
    }

    pub fn path(&self) -> PathBuf {
        self.url.path().into()
    }
}

/// Moves a URL's user and password into a header.
fn take_login(url: &mut Url) -> Result<HeaderMap> {
    let (login, mut headers) = (format!("{}:{}", url.username(), url.password().unwrap_or("")), HeaderMap::new());
    if login != ":" && url.set_username("").and(url.set_password(None)).is_ok() {
        let value = format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>()));
        let mut value = HeaderValue::from_str(&value).map_err(|_| Error::usage("its login is not valid"))?;
        value.set_sensitive(true);
        headers.insert("authorization", value);
    }
    Ok(headers)
}

impl Tree for WebFile {
    fn is_folder(&self, _: &Path) -> io::Result<bool> {
        Ok(false)
    }

    fn has_folder(&self, _: &Path) -> io::Result<bool> {
        Ok(false)
    }

    fn names(&self, _: &Path) -> io::Result<Vec<OsString>> {
        Err(io::Error::other("a web server has no folders"))
    }

    fn bytes(&self, _: &Path) -> Result<Bytes> {
        let object = Object::new(Key::default(), self.meta.size, Some(&self.meta), &self.downloads, &self.network);
        Ok(Bytes::Blob(Blob::new(object)))
    }

    fn address(&self, _: &Path) -> PathBuf {
        self.url.as_str().into()
    }
}
