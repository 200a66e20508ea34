//! How one side reaches its object store, where that is not as the environment says.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Access {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    /// A section of AWS's file of credentials.
    pub profile: Option<String>,
}
