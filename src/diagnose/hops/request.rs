//! The URL that a user asks about.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::model::Member;
use crate::model::objects::Ingress;
use crate::model::pattern::{LetterCase, matches};

/// A URL, or a host with an optional port and path.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestUrl {
    url: Url,
    /// The same request over HTTP, if the user gave no scheme.
    plain: Option<Url>,
}

impl RequestUrl {
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The URL that is meant. Without a scheme that is HTTPS, unless HTTP has the better `fit`.
    pub(super) fn meant<T: Ord>(&self, fit: impl Fn(&Url) -> T) -> &Url {
        self.plain.as_ref().filter(|plain| fit(plain) > fit(&self.url)).unwrap_or(&self.url)
    }

    /// Whether the request's host is one of the Ingress's, or its address.
    pub fn is_named_by(&self, member: &Member) -> bool {
        self.is_among(member.hosts().chain(member.address()))
    }

    fn is_among<'a>(&self, mut hosts: impl Iterator<Item = &'a str>) -> bool {
        hosts.any(|host| matches(host, self.host(), LetterCase::Ignored))
    }

    /// Whether any rule of the Ingress could take the request. A conditions annotation can add hosts.
    pub fn may_be_served_by(&self, ingress: &Ingress) -> bool {
        self.is_among(ingress.hosts().chain(ingress.address()))
            || ingress.spec.default_backend.is_some()
            || ingress.spec.rules.iter().any(|rule| rule.host.is_empty())
            || ingress.metadata.annotations.values().any(|value| value.contains("host-header"))
    }
}

impl FromStr for RequestUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |text: &str| {
            let mut url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
            // A pasted URL can hold a password, and the ALB sees neither that nor the fragment.
            url.set_username("").and(url.set_password(None)).ok()?;
            url.set_fragment(None);
            Some(url)
        };
        let text = text.trim();
        let has_scheme = text.split(['/', '?']).next().is_some_and(|start| start.ends_with(':'));
        let (url, plain) = match has_scheme {
            true => (parse(text), None),
            false if text.starts_with('/') => (None, None),
            false => (parse(&format!("https://{text}")), parse(&format!("http://{text}"))),
        };
        let url = url.ok_or("expected a host, or a URL that starts with http:// or https://")?;
        Ok(Self { url, plain })
    }
}

impl From<Url> for RequestUrl {
    fn from(url: Url) -> Self {
        Self { url, plain: None }
    }
}

impl fmt::Display for RequestUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_or_a_url_is_a_request() {
        let parsed = |text: &str| text.parse::<RequestUrl>().map(|request| request.to_string()).ok();
        assert_eq!(parsed(" Shop.example.com ").unwrap(), "https://shop.example.com/");
        assert_eq!(parsed("a.example:8443/x?to=http://b").unwrap(), "https://a.example:8443/x?to=http://b");
        assert_eq!(parsed("http://me:hunter2@a.example/x#top").unwrap(), "http://a.example/x");
        assert_eq!(["", "/cart", "ftp://a.example", "not a url", "https://"].map(parsed), [const { None }; 5]);
    }
}
