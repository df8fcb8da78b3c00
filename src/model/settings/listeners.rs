//! One Ingress's listener settings.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::load_balancer::keyed;
use super::{Annotations, KnownAnnotation, SourcedMap, ValueError, json, syntax};
use crate::model::{LbcChange, LbcFlags, Origin, Protocol, Sourced};
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq)]
pub struct ListenerSettings {
    /// The ports. `None` if `listen-ports` is invalid. The origin is that annotation, even if it is not set.
    pub ports: Option<Sourced<BTreeMap<u16, Protocol>>>,
    pub ssl_redirect: Option<Sourced<SslRedirect>>,
    pub inbound_cidrs: Option<Sourced<Vec<String>>>,
    pub prefix_lists: Option<Sourced<Vec<String>>>,
    pub certificates: CertificateSource,
    pub ssl_policy: Option<Sourced<String>>,
    pub mutual_tls: Option<Sourced<BTreeMap<u16, MutualTls>>>,
    /// The annotations' attributes, by port. Those in IngressClassParams apply to the group, not to a member.
    pub attributes: BTreeMap<u16, SourcedMap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SslRedirect {
    ToPort(i32),
    /// The IngressClassParams' port is not a number, which turns the group's redirect off.
    NotANumber,
}

/// Where an HTTPS listener's certificates come from.
#[derive(Clone, Debug, PartialEq)]
pub enum CertificateSource {
    Explicit(Sourced<Vec<String>>),
    /// LBC requests a certificate from ACM.
    Created(Origin),
    /// The ACM certificates that match the hosts are used.
    Discovered,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MutualTls {
    Off,
    Passthrough,
    Verify { trust_store: String, ignore_expiry: bool, advertise_names: Option<bool> },
}

impl ListenerSettings {
    /// The settings with nothing but these ports.
    pub fn on(ports: Sourced<BTreeMap<u16, Protocol>>) -> Self {
        let (ssl_redirect, inbound_cidrs, prefix_lists, ssl_policy, mutual_tls, attributes) = Default::default();
        let (ports, certificates) = (Some(ports), CertificateSource::Discovered);
        Self { ports, ssl_redirect, inbound_cidrs, prefix_lists, certificates, ssl_policy, mutual_tls, attributes }
    }

    pub fn read(annotations: Annotations<'_>, flags: &LbcFlags) -> Self {
        let a = annotations;
        let certificates = read_certificates(a, flags);
        let ports = match a.text("listen-ports") {
            None => {
                let secure = certificates != CertificateSource::Discovered;
                let only = if secure { (443, Protocol::Https) } else { (80, Protocol::Http) };
                Some(Sourced { value: BTreeMap::from([only]), origin: a.origin("listen-ports") })
            }
            text => a.check(text, read_ports),
        };
        let attributes = ports
            .iter()
            .flat_map(|ports| &ports.value)
            .map(|(port, protocol)| (*port, keyed(a.map(format!("listener-attributes.{protocol}-{port}")))));
        let from_params = a.param("spec.sslRedirectPort", |p| match p.ssl_redirect_port.as_str() {
            "" => None,
            port => Some(port.parse().map_or(SslRedirect::NotANumber, SslRedirect::ToPort)),
        });
        let from_annotation = || a.parsed("ssl-redirect", read_redirect);
        let cidrs = a.overridable_list("inbound-cidrs", "spec.inboundCIDRs", |p| &p.inbound_cidrs);
        let ssl_policy = a.overridable("ssl-policy", "spec.sslPolicy", |p| Some(&p.ssl_policy));
        Self {
            attributes: attributes.filter(|(_, attributes)| !attributes.is_empty()).collect(),
            ports,
            ssl_redirect: from_params.or_else(from_annotation),
            inbound_cidrs: a.check(cidrs, check_cidrs),
            prefix_lists: a.overridable_list("security-group-prefix-lists", "spec.prefixListsIDs", |p| {
                if p.prefix_lists.is_empty() { &p.legacy_prefix_lists } else { &p.prefix_lists }
            }),
            certificates,
            ssl_policy: ssl_policy.map(|policy| policy.map(Into::into)),
            mutual_tls: match a.text("mutual-authentication") {
                None => implied_mutual_tls(a, flags),
                text => a.check(text, |text| read_mutual_tls(text, flags)),
            },
        }
    }

    pub fn ports(&self) -> impl Iterator<Item = (u16, Protocol)> {
        self.ports.iter().flat_map(|ports| &ports.value).map(|(port, protocol)| (*port, *protocol))
    }

    pub fn listens_on(&self, wanted: Protocol) -> bool {
        self.ports().any(|(_, protocol)| protocol == wanted)
    }
}

impl CertificateSource {
    pub fn explicit(&self) -> &[String] {
        match self {
            Self::Explicit(arns) => &arns.value,
            Self::Created(_) | Self::Discovered => &[],
        }
    }
}

fn read_certificates(annotations: Annotations<'_>, flags: &LbcFlags) -> CertificateSource {
    let asked = annotations.text("create-acm-cert").filter(|text| syntax::boolean(text.value) == Ok(true));
    let created = asked.filter(|_| flags.certificate_management).map(|asked| asked.origin);
    if let Some(origin) = created.clone().filter(|_| annotations.ingress().hosts().next().is_none()) {
        annotations.refuse(origin, ValueError::new("the Ingress has no host to certify", "false, or add a host"));
    }
    let explicit = annotations.overridable_list("certificate-arn", "spec.certificateArn", |p| &p.certificate_arn);
    explicit
        .map(CertificateSource::Explicit)
        .or(created.map(CertificateSource::Created))
        .unwrap_or(CertificateSource::Discovered)
}

fn read_redirect(text: &str) -> Result<SslRedirect, ValueError> {
    let problem = |_| ValueError::new(format!("{} is not a port", quoted(text)), r#"the HTTPS port, such as "443""#);
    text.parse().map(SslRedirect::ToPort).map_err(problem)
}

fn read_ports(text: &str) -> Result<BTreeMap<u16, Protocol>, ValueError> {
    const EXAMPLE: &str = r#"[{"HTTP":80},{"HTTPS":443}]"#;
    let entries: Vec<BTreeMap<String, i32>> = json::parse(text, EXAMPLE)?;
    if entries.is_empty() {
        return Err(ValueError::new("it lists no port", format!("JSON such as {EXAMPLE}")));
    }
    let read = |(protocol, port): (String, i32)| {
        let unknown = || ValueError::advising(format!("{} is not a protocol", quoted(&protocol)), "say HTTP or HTTPS");
        Ok((syntax::port(port)?, protocol.parse().map_err(|_| unknown())?))
    };
    // Collecting in order lets a repeated port take its later entry.
    entries.into_iter().flatten().map(read).collect()
}

fn check_cidrs(cidrs: Vec<String>) -> Result<Vec<String>, ValueError> {
    match cidrs.iter().find(|cidr| !syntax::is_cidr(cidr)) {
        Some(bad) => Err(ValueError::new(format!("{} is not a CIDR", quoted(bad)), "ranges such as 10.0.0.0/8")),
        None => Ok(cidrs),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMutualTls {
    port: i32,
    mode: String,
    trust_store: String,
    ignore_client_certificate_expiry: Option<bool>,
    advertise_trust_store_ca_names: Option<String>,
}

/// What an absent annotation means to the first releases with mutual TLS.
fn implied_mutual_tls(annotations: Annotations<'_>, flags: &LbcFlags) -> Option<Sourced<BTreeMap<u16, MutualTls>>> {
    const NAME: &str = "mutual-authentication";
    let is_implied = !flags.has(LbcChange::MutualTlsOptional) && flags.reads(KnownAnnotation::find(NAME)?);
    is_implied.then(|| Sourced { value: [(443, MutualTls::Off)].into(), origin: annotations.origin(NAME) })
}

fn read_mutual_tls(text: &str, flags: &LbcFlags) -> Result<BTreeMap<u16, MutualTls>, ValueError> {
    const EXAMPLE: &str = r#"[{"port":443,"mode":"passthrough"}]"#;
    let mut entries: Vec<WireMutualTls> = json::parse(text, EXAMPLE)?;
    if !flags.has(LbcChange::AdvertisesCaNames) {
        entries.iter_mut().for_each(|entry| entry.advertise_trust_store_ca_names = None);
    }
    if entries.is_empty() {
        return Err(ValueError::new("it lists no port", format!("JSON such as {EXAMPLE}")));
    }
    entries.into_iter().map(|entry| Ok((syntax::port(entry.port)?, read_mode(entry)?))).collect()
}

fn read_mode(wire: WireMutualTls) -> Result<MutualTls, ValueError> {
    let WireMutualTls { mode, trust_store, ignore_client_certificate_expiry: ignore_expiry, .. } = wire;
    let advertise = wire.advertise_trust_store_ca_names;
    let has_options = !trust_store.is_empty() || ignore_expiry.is_some() || advertise.is_some();
    match mode.as_str() {
        "off" | "passthrough" if has_options => Err(ValueError::advising(
            format!("mode {mode} takes no trust store options"),
            "give that port nothing but port and mode, or use mode verify",
        )),
        "off" => Ok(MutualTls::Off),
        "passthrough" => Ok(MutualTls::Passthrough),
        "verify" if trust_store.is_empty() => {
            Err(ValueError::advising("mode verify has no trustStore", "add trustStore"))
        }
        "verify" => {
            let advertise_names = advertise.map(|word| match word.as_str() {
                "on" => Ok(true),
                "off" => Ok(false),
                _ => Err(ValueError::advising(
                    format!("advertiseTrustStoreCaNames is {}", quoted(&word)),
                    "set advertiseTrustStoreCaNames to on or off",
                )),
            });
            let (ignore_expiry, advertise_names) = (ignore_expiry == Some(true), advertise_names.transpose()?);
            Ok(MutualTls::Verify { trust_store, ignore_expiry, advertise_names })
        }
        _ => Err(ValueError::advising(
            format!("{} is not a mode", quoted(&mode)),
            "set mode to off, passthrough or verify",
        )),
    }
}

impl fmt::Display for MutualTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Passthrough => f.write_str("passthrough"),
            Self::Verify { trust_store, ignore_expiry, advertise_names } => {
                let expiry = if *ignore_expiry { ", ignoring expiry" } else { "" };
                let names = match advertise_names {
                    Some(true) => ", advertising CA names",
                    Some(false) => ", hiding CA names",
                    None => "",
                };
                write!(f, "verify against {trust_store}{expiry}{names}")
            }
        }
    }
}
