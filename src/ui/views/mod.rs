//! The views. A new table is a file with a [`TableSource`](super::table::TableSource), and an entry in
//! [`BINDINGS`](super::keys::BINDINGS) that opens it with [`list`](super::table::list).

mod aws;
mod contexts;
mod events;
mod evidence;
mod findings;
mod group;
mod groups;
mod hosts;
mod journal;
mod log;
mod manifest;
mod members;
mod moves;
mod namespaces;
mod note;
mod plan;
pub mod progress;
mod route;
mod rules;
mod timeline;
mod unchecked;

pub use self::aws::{AlbsView, CertificatesView, StacksView};
pub use self::contexts::ContextsView;
pub use self::evidence::culprit;
pub use self::findings::FindingsView;
pub use self::group::{group, timeline};
pub use self::groups::GroupsView;
pub use self::hosts::HostsView;
pub use self::journal::JournalView;
pub use self::log::LogView;
pub use self::manifest::manifest;
pub use self::moves::{certificate_picker, destinations, move_status};
pub use self::namespaces::{ALL_NAMESPACES, NamespacesView, known_namespaces};
pub use self::plan::PlanView;
pub use self::route::route;
pub use self::unchecked::UncheckedView;
