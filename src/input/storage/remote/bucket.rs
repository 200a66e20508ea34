//! Connects to a bucket, with the settings of each cloud's own environment variables.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, ObjectStore, StaticCredentialProvider};

use super::network::Network;
use super::object::{Downloads, Object, Server, in_words};
use super::pages::WholeListings;
use super::profile;
use crate::error::{Error, Result};
use crate::input::storage::access::Access;
use crate::input::storage::address::Address;
use crate::input::storage::blob::Blob;
use crate::runtime::Runtime;

/// The library's own limit is 30 s for a whole request, which several downloads on a slow line would pass.
pub(super) const TIMEOUTS: [(ClientConfigKey, &str); 2] =
    [(ClientConfigKey::Timeout, "1h"), (ClientConfigKey::ReadTimeout, "30s")];

/// A bucket or a container, for the files of one table.
pub(in crate::input) struct Bucket {
    /// Such as `s3://lake`.
    pub url: String,
    pub(super) network: Arc<Network>,
    pub(super) downloads: Arc<Downloads>,
}

impl Bucket {
    /// The bucket of a URL, and the key that follows it. As in each cloud's own tools, the key is not percent-encoded.
    pub fn of<'a>(scheme: &str, rest: &'a str, access: &Access, runtime: &Runtime) -> Result<(Self, &'a str)> {
        if Address::new(&format!("{scheme}://{rest}")).has_secrets() {
            return Err(Error::usage("give its credentials in environment variables, not in the URL"));
        }
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        // To a bucket these are letters of a key, but the library would fold them and read another.
        if key.starts_with('/') || key.contains("//") || key.split('/').any(|part| part == "." || part == "..") {
            return Err(Error::usage("a key with //, /./ or /../ in it cannot be read"));
        }
        let (url, network) = (format!("{scheme}://{name}"), Network::of(runtime)?);
        let place = format!("{url} {access:?}");
        let known = network.stores.lock().get(&place).cloned();
        let store = known.map_or_else(|| connect(scheme, &url, access), Ok)?;
        network.stores.lock().insert(place, store.clone());
        let server = Server { store, address: Address::default(), serves_ranges: true };
        Ok((Self { url, downloads: Downloads::new(server, &network, runtime), network }, key))
    }

    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.downloads.server.store.clone()
    }

    /// An object whose size is known from elsewhere. It is pinned to the version of its first download.
    pub fn blob(&self, key: Key, size: u64) -> Blob {
        Blob::new(Object::new(key, size, None, &self.downloads, &self.network))
    }
}

fn connect(scheme: &str, url: &str, access: &Access) -> Result<Arc<dyn ObjectStore>> {
    if !scheme.starts_with("s3") && (access.region.is_some() || access.profile.is_some()) {
        return Err(Error::usage("the options region and profile apply to S3 alone"));
    }
    // Whoever types `http:` for one side means it.
    let allows_http = access.endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http:"));
    let settings = TIMEOUTS.into_iter().chain(allows_http.then_some((ClientConfigKey::AllowHttp, "true")));
    let store: object_store::Result<Arc<dyn ObjectStore>> = match scheme {
        "s3" | "s3a" => {
            let set =
                |builder: AmazonS3Builder, (key, value)| builder.with_config(AmazonS3ConfigKey::Client(key), value);
            let builder = settings.fold(AmazonS3Builder::from_env(), set);
            let builder = access.region.iter().fold(builder, AmazonS3Builder::with_region);
            let builder = access
                .endpoint
                .iter()
                .fold(builder, |own, endpoint| own.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint));
            let has_keys = builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some();
            let of_environment = || profile::credential(&std::env::var("AWS_PROFILE").ok().filter(|_| !has_keys)?).ok();
            let credential = access.profile.as_deref().map(profile::credential).transpose()?.or_else(of_environment);
            check_amazon(&builder, url, credential.is_some())?;
            let builder = credential.into_iter().fold(builder, |own, credential| {
                own.with_skip_signature(false).with_credentials(Arc::new(StaticCredentialProvider::new(credential)))
            });
            builder.with_http_connector(WholeListings).with_url(url).build().map(|store| Arc::new(store) as _)
        }
        "gs" => {
            let set = |builder: GoogleCloudStorageBuilder, (key, value)| {
                builder.with_config(GoogleConfigKey::Client(key), value)
            };
            let builder = settings.fold(GoogleCloudStorageBuilder::from_env(), set);
            let builder = access.endpoint.iter().fold(builder, |own, endpoint| own.with_base_url(endpoint));
            builder.with_http_connector(WholeListings).with_url(url).build().map(|store| Arc::new(store) as _)
        }
        _ => {
            let set =
                |builder: MicrosoftAzureBuilder, (key, value)| builder.with_config(AzureConfigKey::Client(key), value);
            let builder = settings.fold(MicrosoftAzureBuilder::from_env(), set);
            let builder = access.endpoint.iter().cloned().fold(builder, MicrosoftAzureBuilder::with_endpoint);
            builder.with_http_connector(WholeListings).with_url(url).build().map(|store| Arc::new(store) as _)
        }
    };
    store.map_err(|cause| Error::usage(in_words(&cause)))
}

/// Names the mistakes for which the library would wait long, say little, or read another bucket.
fn check_amazon(builder: &AmazonS3Builder, url: &str, has_profile: bool) -> Result<()> {
    use AmazonS3ConfigKey::*;
    let value = |key| builder.get_config_value(&key).unwrap_or_default().to_ascii_lowercase();
    let is_on = |key| ["true", "1", "on", "yes", "y"].contains(&&*value(key));
    let endpoint = [S3Endpoint, Endpoint].map(value).into_iter().find(|endpoint| !endpoint.is_empty());
    let host = format!("://{}.", url.split_once("://").map_or(url, |(_, bucket)| bucket)).to_ascii_lowercase();
    if is_on(VirtualHostedStyleRequest) && endpoint.as_ref().is_some_and(|endpoint| !endpoint.contains(&host)) {
        return Err(Error::usage(
            "under AWS_VIRTUAL_HOSTED_STYLE_REQUEST, its endpoint must start with the name of this bucket",
        ));
    }
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http:")) && !is_on(Client(ClientConfigKey::AllowHttp)) {
        return Err(Error::usage("its endpoint is not encrypted; set AWS_ALLOW_HTTP=true to use it"));
    }
    let sources = [AccessKeyId, WebIdentityTokenFile, ContainerCredentialsRelativeUri, ContainerCredentialsFullUri];
    let has_credentials =
        has_profile || is_on(SkipSignature) || sources.map(value).iter().any(|value| !value.is_empty());
    // The library would ask the instance for its role, which is not what either setting means.
    let has_no_role = std::env::var_os("AWS_PROFILE").is_some()
        || std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
    if !has_credentials && has_no_role {
        return Err(Error::usage(
            "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, which `aws configure export-credentials --format env` prints for a profile, or AWS_SKIP_SIGNATURE=true for a public bucket",
        ));
    }
    Ok(())
}
