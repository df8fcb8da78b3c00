//! One group, in tabs: its members, findings, rules, Events, YAML, ALBs and timeline.

use super::aws::AlbsView;
use super::events::EventsView;
use super::findings::FindingsView;
use super::members::MembersView;
use super::rules::RulesView;
use super::timeline::TimelineView;
use crate::diagnose::NextRetry;
use crate::model::{GroupId, ObjectKey};
use crate::ui::tabs::{TabSubject, Tabs};
use crate::ui::{Phrase, Selection, Table, View, ViewContext, words};

const TABS: usize = 7;
const MEMBERS: usize = 0;
const YAML: usize = 4;

/// What a tab says once its group has been deleted.
pub const GONE: &str = "This group is no longer there. Esc goes back.";

/// Opens a group's view on the member `selected`, or else on the first member.
pub fn group(id: GroupId, selected: Option<ObjectKey>) -> Box<dyn View> {
    let tabs = [
        Table::boxed(MembersView { group: id.clone(), selected }),
        Table::boxed(FindingsView { group: Some(id.clone()) }),
        Table::boxed(RulesView { group: id.clone() }),
        Table::boxed(EventsView { group: id.clone() }),
        // A placeholder, which `prepare` replaces whenever the YAML tab is opened.
        super::manifest(id.clone(), ObjectKey::global("")),
        Table::boxed(AlbsView { group: Some(id.clone()) }),
        timeline(id.clone()),
    ];
    Tabs::boxed(id, tabs)
}

pub fn timeline(group: GroupId) -> Box<dyn View> {
    Table::boxed(TimelineView { group })
}

impl TabSubject<TABS> for GroupId {
    fn name(&self) -> String {
        format!("group {}", words::with_short_names(&self.name))
    }

    fn status(&self, cx: &ViewContext) -> Phrase {
        let Some(report) = cx.group(self) else { return Phrase::default() };
        // Beside the tabs there is no room for the attempt's number.
        let retry =
            report.retry.map(|retry| words::countdown(&NextRetry { failures: None, ..retry }, cx)).unwrap_or_default();
        Phrase::dotted([words::state(report.state), retry])
    }

    fn selection(&self) -> Selection {
        Selection::group(self)
    }

    /// The YAML tab shows the selected member.
    fn prepare(&self, tabs: &mut [Box<dyn View>; TABS], next: usize, cx: &ViewContext) {
        tabs[MEMBERS].sync(cx);
        if let Some((group, key)) = tabs[MEMBERS].ingress().filter(|_| next == YAML) {
            tabs[YAML] = super::manifest(group, key);
        }
    }
}
