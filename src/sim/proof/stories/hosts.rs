//! A host belongs to one ALB. Each ALB here has one usable certificate slot, so each host gets its own.

use super::isolation::with_login;
use crate::model::{Hold, MOVE, Ordinal, Relocation};
use crate::sim::aws::Reply;
use crate::sim::proof::Rig;
use crate::sim::proof::app::{App, app};
use crate::sim::proof::rig::seconds;

fn on_an_alb_each(apps: &[&App]) -> Rig {
    let mut rig = Rig::default();
    rig.sim.aws.account().quotas.certificates = 2;
    apps.iter().for_each(|app| rig.launch(&[app]));
    rig
}

/// On the host of `other`, under a path of its own.
fn beside(other: &App, app: App) -> App {
    App { hosts: other.hosts.clone(), path: Some(format!("/{}", app.key.name())), ..app }
}

#[test]
fn asking_for_a_host_of_another_alb_keeps_nobody_else_from_that_host() {
    let (shop, blog) = (app("shop"), app("blog"));
    let mut rig = on_an_alb_each(&[&shop, &blog]);
    rig.launch(&[&App { hosts: [blog.hosts.clone(), shop.hosts.clone()].concat(), ..blog.clone() }]);
    assert_eq!(rig.hold(&blog), Some(Hold::Overlap { with: shop.key.clone() }));

    let cart = beside(&shop, app("cart"));
    rig.deploy(&cart);
    rig.run_until("the newcomer is served", |rig| rig.serves(&cart) && rig.address(&cart).is_some());
    assert!(rig.address(&cart) == rig.address(&shop) && rig.serves(&blog));
}

#[test]
fn a_member_that_changes_its_host_before_it_has_an_address_goes_where_that_host_is() {
    let (shop, cart) = (app("shop"), app("cart"));
    let mut rig = on_an_alb_each(&[&shop]);
    rig.deploy(&cart);
    rig.run_until("its rule is made", |rig| rig.sim.aws.account().rule_tags.len() == 2);
    assert_eq!(rig.address(&cart), None);

    let cart = beside(&shop, cart);
    rig.launch(&[&cart]);
    assert_eq!(rig.address(&cart), rig.address(&shop));
    assert_eq!(rig.ingress(&cart).unwrap().metadata.annotation(MOVE), None);
}

#[test]
fn a_503_stays_on_another_alb_until_dns_has_left_that() {
    let shop = App { has_default_backend: true, ..app("shop") };
    let mut rig = on_an_alb_each(&[&shop]);
    let blog = App { certificates: vec![rig.issue("*.example.com", 1)], ..app("blog") };
    let admin = App { certificates: vec![rig.issue("blog.example.com", 1)], ..beside(&blog, with_login("admin")) };
    rig.launch(&[&blog, &admin]);

    // The host's record outlives its use on the second ALB, and the first has room for it by then.
    rig.sim.aws.account().faults.frozen_zone = true;
    rig.launch(&[&App { hosts: vec!["news.example.com".into()], ..blog }]);
    rig.sim.aws.account().quotas.certificates = 3;
    rig.add_secret("sso");
    rig.run_until("it has the first ALB's address", |rig| rig.address(&admin) == rig.address(&shop));
    rig.run_for(seconds(60));
    assert_eq!(rig.get("https://blog.example.com/admin").reply, Reply::Fixed(503));

    rig.sim.aws.account().faults.frozen_zone = false;
    let rules = rig.sim.aws.account().rule_tags.len();
    rig.run_until("the 503 is gone", |rig| rig.sim.aws.account().rule_tags.len() < rules);
    assert!(rig.serves(&admin));
}

#[test]
fn a_newcomer_that_follows_a_move_discovers_the_certificate_that_is_at_both_ends() {
    let mut rig = Rig::default();
    rig.sim.aws.account().quotas.certificates = 3;
    let mut named = |edition, app: App| App { certificates: vec![rig.issue(&app.hosts[0], edition)], ..app };
    let shop = named(1, App { path: Some("/shop".into()), ..app("shop") });
    let (search, blog) = (named(2, beside(&shop, app("site-search"))), named(1, app("blog")));
    rig.launch(&[&shop, &search]);
    rig.launch(&[&blog]);
    // The second ALB has room for only the older of the two, so the move stalls.
    let relocation = Relocation::new(Ordinal(1), Ordinal(2), seconds(5));
    rig.sim.cluster.lock().annotate(&shop.key, MOVE, Some(&relocation.annotation()));
    rig.settle();
    let at_both_ends = |arn: &&String| rig.sim.aws.account().listeners().all(|(_, it)| it.certificates.contains(arn));
    assert_eq!(shop.certificates.iter().chain(&search.certificates).find(at_both_ends), shop.certificates.first());

    let cart = beside(&shop, app("cart"));
    rig.launch(&[&cart]);
    assert_eq!(rig.address(&cart), rig.address(&shop));
}

#[test]
fn a_newcomer_follows_a_move_only_if_the_destination_has_room_for_it() {
    let (shop, blog) = (app("shop"), app("blog"));
    let mut rig = on_an_alb_each(&[&shop, &blog]);
    let relocation = Relocation::new(Ordinal(1), Ordinal(2), seconds(5));
    rig.sim.cluster.lock().annotate(&shop.key, MOVE, Some(&relocation.annotation()));

    let cart = beside(&shop, app("cart"));
    rig.launch(&[&cart]);
    assert_eq!(rig.hold(&cart), Some(Hold::NoRoom { alb: Some(Ordinal(2)), lacking: "certificates".into() }));
    assert!(rig.sim.aws.account().listeners().all(|(_, listener)| listener.certificates.len() == 1));
}
