//! The secret, and the hash keys that come from it.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

/// Anyone who has a file can try guesses against it, as fast as they can hash.
const LEAST_BYTES: usize = 32;
const MOST_BYTES: usize = 64 << 10;

/// Empty if none was given.
#[derive(Default)]
pub(super) struct Secret(Vec<u8>);

impl Secret {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else { return Ok(Self::default()) };
        let refusal = |why: String| Error::usage(format!("--secret-file {}: {why}", file.display()));
        let mut bytes = Vec::new();
        let read = std::fs::File::open(file).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        // The secret itself may have been given in place of its file.
        read.map_err(|cause| Error::usage(format!("--secret-file: cannot read that file: {cause}")))?;
        if bytes.len() > MOST_BYTES {
            return Err(refusal("it is over 64 KiB, so it is not just a secret".into()));
        }
        // Each site's editor may add its own mark and line ending.
        let secret = match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => text.as_bytes().trim_ascii().to_vec(),
            _ => bytes.clone(),
        };
        match secret.len() {
            LEAST_BYTES.. => Ok(Self(secret)),
            _ => Err(refusal(format!(
                "the secret is too short to be safe; it needs {LEAST_BYTES} bytes or more, such as `openssl rand -hex 32` prints"
            ))),
        }
    }

    pub fn is_given(&self) -> bool {
        !self.0.is_empty()
    }

    /// The hash key for one use.
    pub fn key(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(&format!("rowdiff fingerprint 1 {purpose}"), &self.0)
    }

    /// Tells it from other secrets.
    pub fn id(&self) -> Option<String> {
        self.is_given().then(|| blake3::Hash::from(self.key("id")).to_hex()[..16].into())
    }
}
