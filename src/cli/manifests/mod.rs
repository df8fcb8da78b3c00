//! `albscope manifests`: what to install for `albscope run`.

mod monitoring;
mod roles;
mod webhook;
mod workload;

use std::fmt::Display;
use std::io::Write;

use anyhow::ensure;

use super::args::{ManifestsArgs, SourceArgs};
use super::{headless, output};

/// The name of the workload, and of its Namespace and IngressClass.
const NAME: &str = "albscope";

struct Installation<'a> {
    source: &'a SourceArgs,
    args: &'a ManifestsArgs,
    namespace: &'a str,
}

pub fn run(source: &SourceArgs, args: &ManifestsArgs) -> anyhow::Result<()> {
    ensure!(!source.demo && source.files.is_empty(), "the manifests are for a live cluster; drop --demo and -f");
    ensure!(source.aws.profile.is_none(), "a pod has no AWS profiles; drop --profile, and see --role-arn");
    let install = Installation { source, args, namespace: source.namespace.as_deref().unwrap_or(NAME) };
    let documents = if args.roles_only { roles::for_people(source.engine.act) } else { install.documents()? };
    output::print(|out| out.write_all(documents.join("---\n").as_bytes()))
}

impl Installation<'_> {
    fn documents(&self) -> anyhow::Result<Vec<String>> {
        // Here -n is the namespace to install into, not the one to read.
        headless::check(&self.source.within(None))?;
        // A namespace that the user names is left out: `kubectl delete -f` would delete everything else in it.
        let namespace = self.source.namespace.is_none().then(|| head("v1", "Namespace", None, NAME));
        let class = self.source.engine.act.then(|| {
            head("networking.k8s.io/v1", "IngressClass", None, NAME) + "spec:\n  controller: albscope.dev/alb\n"
        });
        let mut documents = Vec::from_iter(namespace);
        documents.push(workload::service_account(self));
        documents.extend(roles::for_the_pod(self));
        documents.extend(class);
        documents.push(workload::deployment(self));
        if self.args.webhook {
            documents.extend(webhook::documents(self)?);
        }
        if self.args.monitoring {
            documents.extend(monitoring::documents(self));
        }
        Ok(documents)
    }

    fn lease_namespace(&self) -> &str {
        self.source.engine.lease_namespace.as_deref().unwrap_or(self.namespace)
    }
}

/// The start of a document. It ends inside `metadata`.
fn head(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> String {
    let namespace = namespace.map(|it| format!("  namespace: {}\n", quote(it))).unwrap_or_default();
    format!(
        "apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n{namespace}  \
         labels: {{app.kubernetes.io/name: {NAME}}}\n"
    )
}

/// Quotes text as a YAML string. JSON quoting is not enough, since YAML treats more characters as line breaks.
fn quote(text: impl Display) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.into(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", String::from_iter(text.to_string().chars().map(escape)))
}
