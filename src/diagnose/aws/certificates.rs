//! The certificates that each member requires, explicit or discovered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use crate::model::aws::{Certificate, Stack};
use crate::model::gateway::SecurePort;
use crate::model::objects::Ingress;
use crate::model::settings::CertificateSource;
use crate::model::{
    Field, KIAC_CERTIFICATE, KiacInstallation, Kind, LbcChange, LbcFlags, Member, MemberConfig, ObjectKey, Origin,
    Protocol, Reader,
};

/// KIAC skips a certificate that expires within this time, if another one covers the host.
const KIAC_MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The certificates that one HTTPS member needs on its ALB.
pub struct RequiredCertificates<'a> {
    pub member: &'a Member,
    pub ports: Vec<u16>,
    /// The hosts of the member's rules, each with its field.
    pub hosts: Vec<(&'a str, Field)>,
    /// The field that names the member's certificates. `None` if they are discovered or created.
    pub named_at: Option<Origin>,
    pub arns: Vec<String>,
    /// The hosts for which discovery finds no certificate.
    pub unmatched: Vec<(&'a str, Field)>,
    /// Whether `arns` is known to list every certificate that the member needs.
    pub is_complete: bool,
    /// By port, the default certificate if it is not in the SNI list, which is what the quota counts.
    pub unlisted: Arc<BTreeMap<u16, String>>,
}

impl<'a> RequiredCertificates<'a> {
    fn blank(member: &'a Member, ports: Vec<u16>) -> Self {
        let rules = member.ingress().spec.rules.iter().enumerate().filter(|(_, rule)| !rule.host.is_empty());
        let hosts = rules.map(|(rule, it)| (it.host.as_str(), Field::Host { rule })).unique_by(|(host, _)| *host);
        let hosts = hosts.collect();
        let (arns, unmatched, unlisted) = Default::default();
        Self { member, ports, hosts, named_at: None, arns, unmatched, is_complete: false, unlisted }
    }

    /// Resolves certificates as LBC does. `acm` is `None` if ACM's list is unavailable for discovery.
    pub fn of_config(config: &'a MemberConfig, flags: &LbcFlags, acm: Option<&Reader<'_>>) -> Option<Self> {
        let secure = config.listeners.ports().filter(|(_, protocol)| *protocol == Protocol::Https);
        let mut certs = Self::blank(&config.member, secure.map(|(port, _)| port).collect());
        match (&config.listeners.certificates, acm) {
            _ if certs.ports.is_empty() => return None,
            (CertificateSource::Explicit(arns), _) => {
                certs.name(arns.value.iter().unique().cloned().collect(), &arns.origin)
            }
            (CertificateSource::Discovered, Some(acm)) => {
                let for_tls = config.member.ingress().spec.tls.iter().flat_map(|tls| &tls.hosts);
                let for_tls = for_tls.map(|host| (host.as_str(), Field::At("spec.tls")));
                let hosts = certs.hosts.iter().cloned().chain(for_tls).unique_by(|(host, _)| *host).collect();
                certs.discover_as_lbc(hosts, flags, acm);
            }
            (CertificateSource::Discovered | CertificateSource::Created(_), _) => {}
        }
        Some(certs)
    }

    /// The certificates of a Gateway's member on one port. Explicit ones count as the Gateway's, and serve every host.
    pub fn of_port(config: &'a MemberConfig, port: &'a SecurePort, flags: &LbcFlags, acm: Option<&Reader<'_>>) -> Self {
        let mut certs = Self::blank(&config.member, vec![port.port]);
        certs.hosts = port.hosts.iter().map(|(host, field)| (host.as_str(), field.clone())).collect();
        match (&port.explicit, acm) {
            (Some(arns), _) => {
                let own = arns.value.iter().filter(|_| config.member.kind() == Kind::Gateway);
                certs.name(own.unique().cloned().collect(), &arns.origin);
            }
            (None, Some(acm)) => certs.discover_as_lbc(certs.hosts.clone(), flags, acm),
            (None, None) => {}
        }
        certs
    }

    fn discover_as_lbc(&mut self, hosts: Vec<(&'a str, Field)>, flags: &LbcFlags, acm: &Reader<'_>) {
        self.discover(hosts, |host| discovered_by_lbc(host, flags, acm).map(|cert| cert.arn.clone()).collect());
        // With these flags LBC filters the matches by data that albscope does not read.
        if flags.filters_certificates() {
            (self.arns, self.is_complete) = (Vec::new(), false);
        }
    }

    /// Resolves certificates as KIAC does: the one in the annotation, or else the best for each host.
    pub fn of_kiac(
        member: &'a Member,
        kiac: &KiacInstallation,
        stack: Option<&Stack>,
        acm: Option<&Reader<'_>>,
    ) -> Self {
        let mut certs = Self::blank(member, vec![443]);
        certs.hosts.retain(|(host, _)| kiac.serves(host));
        if let Some(arn) = named_for_kiac(member.ingress()) {
            let origin = Origin::member(member.key(), Field::Annotation(KIAC_CERTIFICATE.into()));
            certs.name(vec![arn.to_owned()], &origin);
        } else if let Some(acm) = acm {
            let chosen = chosen_by_kiac(stack);
            certs.discover(certs.hosts.clone(), |host| {
                best_for_kiac(host, kiac, &chosen, acm).map(str::to_owned).into_iter().collect()
            });
            if kiac.filters_certificates {
                certs.arns.retain(|arn| chosen.contains(arn.as_str()));
                certs.is_complete = false;
            }
        }
        certs
    }

    fn name(&mut self, arns: Vec<String>, origin: &Origin) {
        (self.arns, self.named_at, self.is_complete) = (arns, Some(origin.clone()), true);
    }

    fn discover(&mut self, hosts: Vec<(&'a str, Field)>, matches: impl Fn(&str) -> Vec<String>) {
        let mut arns = BTreeSet::new();
        for (host, field) in hosts {
            match matches(host) {
                none if none.is_empty() => self.unmatched.push((host, field)),
                some => arns.extend(some),
            }
        }
        (self.arns, self.is_complete) = (arns.into_iter().collect(), true);
    }

    pub fn key(&self) -> &'a ObjectKey {
        self.member.key()
    }

    /// The field that determines the member's certificates.
    pub fn origin(&self) -> Origin {
        let hostless = Field::At(if self.member.kind() == Kind::Ingress { "spec.tls" } else { "spec" });
        let first_host = self.hosts.first().map_or(hostless, |(_, field)| field.clone());
        self.named_at.clone().unwrap_or_else(|| Origin::member(self.key(), first_host))
    }

    /// The certificate slots that the member uses on its ALB, as listener port and ARN.
    pub fn attachments(&self) -> impl Iterator<Item = (u16, &str)> {
        let all = self.ports.iter().cartesian_product(&self.arns);
        all.filter(|(port, arn)| self.unlisted.get(port) != Some(arn)).map(|(port, arn)| (*port, arn.as_str()))
    }
}

pub fn discovered_by_lbc<'w>(
    host: &str,
    flags: &LbcFlags,
    acm: &Reader<'w>,
) -> impl Iterator<Item = &'w Arc<Certificate>> + use<'w> {
    let sees_all = flags.has(LbcChange::AllKeyTypes);
    issued_for(host, acm).filter(move |it| sees_all || ["1024", "2048"].iter().any(|bits| it.key_type.ends_with(bits)))
}

pub(super) fn named_for_kiac(ingress: &Ingress) -> Option<&str> {
    ingress.metadata.annotation(KIAC_CERTIFICATE).filter(|arn| !arn.is_empty())
}

/// The certificates in use on a healthy stack. They outrank others, since KIAC also uses data that is not read.
pub(super) fn chosen_by_kiac(stack: Option<&Stack>) -> BTreeSet<&str> {
    let placed = stack.filter(|stack| stack.status.has_succeeded()).into_iter().flat_map(Stack::placed_certificates);
    placed.filter(|(_, drained)| drained.is_none()).map(|(arn, _)| arn).collect()
}

/// The ARN of the certificate that KIAC discovers for a host.
pub(super) fn best_for_kiac<'w>(
    host: &str,
    kiac: &KiacInstallation,
    chosen: &BTreeSet<&str>,
    acm: &Reader<'w>,
) -> Option<&'w str> {
    let is_chosen = |cert: &Certificate| chosen.contains(cert.arn.as_str()) && !kiac.blacklist.contains(&cert.arn);
    let lasts = |end: Option<Timestamp>, margin| {
        end.and_then(|end| end.checked_sub(margin).ok()).is_none_or(|moment| !acm.has_passed(moment))
    };
    let seen = issued_for(host, acm).filter(|cert| is_chosen(cert) || kiac.sees(cert));
    let best = seen.filter(|cert| lasts(cert.not_after, SignedDuration::ZERO)).max_by_key(|cert| {
        (lasts(cert.not_after, KIAC_MARGIN), is_chosen(cert), cert.longest_match(host), cert.not_after)
    });
    best.map(|cert| cert.arn.as_str())
}

fn issued_for<'w>(host: &str, acm: &Reader<'w>) -> impl Iterator<Item = &'w Arc<Certificate>> + use<'w> {
    acm.certificates_for(host).into_iter().filter(|it| it.is_usable())
}
