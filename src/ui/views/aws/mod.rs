//! The AWS side: ALBs, their certificates and target groups, and stacks.

mod balancer;
mod balancers;
mod certificates;
pub mod gauges;
mod stacks;
mod target_groups;

use std::collections::HashMap;

pub use self::balancers::AlbsView;
pub use self::certificates::CertificatesView;
pub use self::stacks::StacksView;
use crate::diagnose::AlbReport;
use crate::diagnose::change::routes_of;
use crate::model::ForwardTarget;
use crate::model::aws::tags::backend_id;
use crate::ui::ViewContext;

/// The Service and port for each of LBC's ids of an ALB's target groups, which run the Ingress's name into the Service's.
fn backend_names(alb: &AlbReport, cx: &ViewContext) -> HashMap<String, String> {
    let routes = alb.group.iter().filter_map(|id| cx.group(id)).flat_map(|report| routes_of(&report.listeners));
    let targets = routes.flat_map(|(_, route)| route.action.targets().iter().map(|each| (&route.member, &each.target)));
    let names = targets.filter_map(|(member, target)| {
        let ForwardTarget::Service { service, port } = target else { return None };
        let user = if member.name() == service.name() { String::new() } else { format!(" for {}", member.name()) };
        Some((backend_id(member, service, port), format!("{target}{user}")))
    });
    names.collect()
}

/// The message for an empty list of `things`. It claims that there are none only once AWS has been read in full.
fn empty_message(things: &str, cx: &ViewContext) -> String {
    let gap = cx.feed.snapshot.unchecked.iter().find(|gap| gap.what == "aws");
    match (&cx.feed.source.aws, gap) {
        (Some(poll), _) if poll.progress.is_some() && poll.error.is_none() => "Reading AWS…".into(),
        (_, Some(gap)) => format!("No {things} seen, which does not mean that there are none. {}", gap.detail),
        (None, None) => "AWS is not being read.".into(),
        (Some(_), None) => format!("No {things}."),
    }
}
