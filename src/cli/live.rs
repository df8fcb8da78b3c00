//! Reads the cluster once, for the commands that report and exit.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;

use super::args::SourceArgs;
use super::one_shot::ReadScope;
use crate::cluster::{Cluster, ClusterWatch, PluginPrompt};
use crate::diagnose::hops::{RequestUrl, TraceScope};
use crate::diagnose::{Analyzer, UncheckedItem};
use crate::model::objects::Ingress;
use crate::model::{CoverageGap, Kind, Observation, World};
use crate::ports::ClientAccess;

/// The number of Ingresses from which a request's backends are read in their own namespace only.
const LARGE_CLUSTER: usize = 2000;
/// The most Services of other namespaces that are then read by name: twice the target groups that an ALB can have.
const MAX_SERVICES: usize = 200;

/// Lists every kind, then reads the Secrets, pods and nodes that the diagnosis of `scope` asks for. Each observation
/// passes through `overlay` on its way to `analyzer`. Returns the context's name, and the objects that were skipped.
pub async fn read_once(
    source: &SourceArgs,
    scope: ReadScope<'_>,
    analyzer: &mut Analyzer,
    mut overlay: impl FnMut(Observation) -> Observation,
) -> anyhow::Result<(String, Vec<UncheckedItem>)> {
    let cluster = Cluster::connect(&source.target(), ClientAccess::Observe, PluginPrompt::Allowed).await?;
    let mut watch = ClusterWatch::once(cluster);
    let mut skipped = Vec::new();
    let mut observe = |observations: Vec<Observation>, analyzer: &mut Analyzer| {
        for observation in observations.into_iter().map(&mut overlay) {
            skipped.extend(skipped_object(&observation));
            analyzer.observe(observation);
        }
    };
    let mut only = None;
    if let ReadScope::Request(request) = scope {
        observe(watch.settle().await?, analyzer);
        only = sole_namespace(request, analyzer.world());
    }
    watch.list_backends(only.as_deref());

    let (mut secrets, mut services, mut queries) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    loop {
        observe(watch.settle().await?, analyzer);
        let now = Timestamp::now();
        analyzer.refresh(now);
        // The sets only grow, so the loop ends.
        secrets.append(&mut analyzer.wanted_secrets());
        queries.append(&mut match scope {
            ReadScope::Request(request) => {
                let trace = analyzer.trace(request, TraceScope::Concerned, now);
                let room = only.as_ref().map_or(0, |_| MAX_SERVICES - services.len());
                services.extend(trace.unread_services.into_iter().take(room));
                trace.queries
            }
            ReadScope::Groups(names) => {
                analyzer.wanted_queries(&names.iter().flat_map(|name| analyzer.groups_named(name)).collect_vec(), true)
            }
            ReadScope::Everything | ReadScope::Changes => analyzer.wanted_queries([], false),
        });
        if !watch.want(&secrets, &services, &queries) {
            return Ok((watch.cluster().context.clone(), skipped));
        }
    }
}

/// The one namespace whose Ingresses may serve a request, in a cluster so large that reading the others is slow.
fn sole_namespace(request: &RequestUrl, world: &World) -> Option<String> {
    // A route's backends may be in any namespace.
    world.of_kind(Kind::Gateway).next().is_none().then_some(())?;
    let serving = world.all::<Ingress>().filter(|ingress| request.may_be_served_by(ingress));
    let namespace = serving.map(|ingress| ingress.key().namespace()).all_equal_value().ok()?;
    world.all::<Ingress>().nth(LARGE_CLUSTER).map(|_| namespace.to_owned())
}

/// An Ingress that could not be parsed is in no group, so nothing else would mention it.
fn skipped_object(observation: &Observation) -> Option<UncheckedItem> {
    match observation {
        Observation::Unreadable(object, why @ CoverageGap::Failed(cause)) if object.kind != Kind::Secret => {
            Some(UncheckedItem {
                what: object.kind.api().plural,
                why: why.clone(),
                detail: format!("{object} was left out: {cause}"),
            })
        }
        _ => None,
    }
}
