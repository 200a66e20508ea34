//! Checks each page of a listing. The library takes one that is cut off, or an error that comes with the status 200,
//! for the last page, and the table would lack the rest of its files.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

#[derive(Debug)]
pub(super) struct WholeListings;

impl HttpConnector for WholeListings {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Checked(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Checked(HttpClient);

#[async_trait]
impl HttpService for Checked {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing =
            request.uri().query().unwrap_or("").split('&').any(|own| own == "list-type=2" || own == "comp=list");
        let mut response = self.0.execute(request).await?;
        // The library refuses an object whose download name or other metadata is not ASCII. Nothing here needs those.
        let odd: Vec<_> = response
            .headers()
            .iter()
            .filter(|(_, value)| value.to_str().is_err())
            .map(|(name, _)| name.clone())
            .collect();
        odd.iter().for_each(|name| _ = response.headers_mut().remove(name));
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let page = body.bytes().await?;
        match is_whole(&String::from_utf8_lossy(&page)) {
            true => Ok(HttpResponse::from_parts(head, page.into())),
            false => {
                Err(HttpError::new_boxed(HttpErrorKind::Decode, "the list of objects is cut off; try again".into()))
            }
        }
    }
}

/// A key cannot pass for one of these tags, since XML escapes its `<`.
fn is_whole(page: &str) -> bool {
    let text = |tag: &str| Some(page.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0.trim());
    let has_ended = ["ListBucketResult>", "ListBucketV2Result>", "EnumerationResults>"]
        .iter()
        .any(|root| page.trim_end().ends_with(root));
    has_ended
        && (text("IsTruncated") != Some("true") || text("NextContinuationToken").is_some_and(|own| !own.is_empty()))
}
