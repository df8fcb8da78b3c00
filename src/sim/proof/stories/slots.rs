//! An ALB at its rule quota, and a member that is held back and needs a rule for its 503.

use super::isolation::with_login;
use crate::engine::RESYNC;
use crate::model::{Hold, Ordinal};
use crate::plan::AwsWrite;
use crate::sim::aws::Reply;
use crate::sim::proof::Rig;
use crate::sim::proof::app::{App, app};

fn full_with(apps: &[&App]) -> Rig {
    let mut rig = Rig::default();
    rig.sim.aws.account().quotas.rules = apps.len();
    rig.launch(apps);
    rig
}

fn at(host: &str, path: &str, app: App) -> App {
    App { hosts: vec![format!("{host}.example.com")], path: Some(path.into()), ..app }
}

impl Rig {
    fn unguarded_on(&self, app: &App) -> Option<Ordinal> {
        self.progress(app.group).members[&app.key].unguarded_on
    }
}

#[test]
fn a_503_that_has_no_slot_is_reported_stops_no_sibling_and_takes_the_first_free_slot() {
    let (site, blog, admin) = (app("site"), app("blog"), at("site", "/admin", with_login("admin")));
    let mut rig = full_with(&[&site, &blog]);
    rig.launch(&[&admin]);
    assert_eq!(rig.unguarded_on(&admin), Some(Ordinal(1)));
    let writes = rig.writes.len();
    rig.run_for(RESYNC);
    assert_eq!(rig.writes.get(writes), None);

    let blog = at("blog", "/news", blog);
    rig.apply(&blog);
    rig.run_until("the sibling's edit is live", |rig| rig.get("https://blog.example.com/").reply == Reply::Fixed(404));
    assert!(rig.serves(&blog));

    rig.delete(&blog);
    rig.settle();
    assert_eq!(rig.get("https://site.example.com/admin").reply, Reply::Fixed(503));
    assert_eq!(rig.unguarded_on(&admin), None);
}

#[test]
fn a_sibling_may_not_become_the_catch_all_behind_a_503_that_has_no_slot() {
    let (site, admin) = (at("site", "/docs", app("site")), at("site", "/admin", with_login("admin")));
    let mut rig = full_with(&[&site]);
    rig.launch(&[&admin]);
    assert_eq!(rig.unguarded_on(&admin), None, "the listener's 404 is closed too");

    rig.launch(&[&app("site")]);
    assert_eq!(rig.hold(&site), Some(Hold::NoRoom { alb: Some(Ordinal(1)), lacking: "rules".into() }));
    assert_eq!(rig.get("https://site.example.com/admin").reply, Reply::Fixed(404));
}

#[test]
fn a_503_in_front_of_nothing_gives_its_slot_to_one_in_front_of_a_catch_all() {
    let (site, lone) = (app("site"), with_login("lone"));
    let mut rig = full_with(&[&site, &lone]);
    assert_eq!(rig.count_writes(|write| matches!(write, AwsWrite::CreateRule { .. })), 2);

    rig.launch(&[&at("site", "/admin", with_login("admin"))]);
    assert_eq!(rig.get("https://site.example.com/admin").reply, Reply::Fixed(503));
    assert!(rig.serves(&site));
}
