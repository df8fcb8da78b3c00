//! The demo's LBC groups and their problems.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::app::{DemoApp, app, issue_until};
use super::pods::DemoPods;
use super::{gateway, platform};
use crate::model::aws::TargetState;
use crate::model::{GroupId, Kind, ObjectKey, ObjectRef, Owner};
use crate::sim::Sim;
use crate::sim::aws::Account;
use crate::sim::lbc::SimLbc;
use crate::sim::store::{SimStore, stamp};

const LAST_SUCCESS: SignedDuration = seconds(1500);

const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

fn public(app: DemoApp) -> DemoApp {
    app.with("scheme", "internet-facing")
        .with("listen-ports", r#"[{"HTTP":80},{"HTTPS":443}]"#)
        .with("ssl-redirect", "443")
}

struct ScenarioBuilder<'a> {
    store: &'a mut SimStore,
    account: &'a mut Account,
    now: Timestamp,
    /// The incidents since LBC's last successful reconcile, and how long ago each happened.
    incidents: Vec<(SignedDuration, Incident)>,
}

enum Incident {
    /// The group broke, and LBC has failed to reconcile it since.
    Fault(GroupId),
    Deletion(ObjectKey),
    Secret(ObjectKey),
    Edit(fn(&mut SimStore, Timestamp)),
}

/// Returns LBC as it is at `now`, with the backoffs and Events that the incidents have caused.
pub fn stage(sim: &Sim, now: Timestamp) -> SimLbc {
    let mut incidents = {
        let (store, account) = (&mut sim.cluster.lock().store, &mut *sim.aws.account());
        let mut stage = ScenarioBuilder { store, account, now, incidents: Vec::new() };
        stage.blocked_groups();
        stage.silent_faults();
        stage.near_limits();
        stage.healthy_groups();
        stage.incidents
    };
    let mut lbc = SimLbc::settled(sim, now - LAST_SUCCESS);
    lbc.is_denied_waf = true;
    incidents.sort_by_key(|(ago, _)| -*ago);
    for (ago, incident) in incidents {
        let at = now - ago;
        lbc.advance(sim, at);
        let mut cluster = sim.cluster.lock();
        match incident {
            Incident::Fault(group) => lbc.wake(group, at),
            Incident::Secret(key) => put_secret(&mut cluster.store, &key, at),
            Incident::Edit(edit) => edit(&mut cluster.store, at),
            Incident::Deletion(key) => {
                let ingress = ObjectRef::new(Kind::Ingress, key);
                cluster.store.edit(&ingress, at, |it| it["metadata"]["deletionTimestamp"] = stamp(at));
            }
        }
    }
    lbc.advance(sim, now);
    fail_health_checks(&mut sim.aws.account());
    lbc
}

/// The alerts app misspells its health check annotation, so the ALB checks `/` and gets a 404.
fn fail_health_checks(account: &mut Account) {
    let backends = account.target_groups.values_mut();
    let alerts = backends.filter(|backend| backend.description.name.starts_with("k8s-monitori-alerts-"));
    for target in alerts.flat_map(|backend| &mut backend.targets) {
        target.state = TargetState::Unhealthy;
        target.reason = Some("Target.ResponseCodeMismatch: Health checks failed with these codes: [404]".into());
    }
}

fn put_secret(store: &mut SimStore, key: &ObjectKey, at: Timestamp) {
    let metadata = json!({"namespace": key.namespace(), "name": key.name()});
    store.put(Kind::Secret, json!({"metadata": metadata, "data": {"clientID": "", "clientSecret": ""}}), at);
}

impl ScenarioBuilder<'_> {
    fn blocked_groups(&mut self) {
        // One missing Secret blocks five teams and a deletion.
        self.failing(
            "intranet",
            seconds(410),
            [
                app("docs", "handbook", "handbook.corp.example.com"),
                app("docs", "old-wiki", "wiki.corp.example.com").deleted(seconds(410)),
                app("finance", "expenses", "expenses.corp.example.com"),
                app("finance", "ledger", "ledger.corp.example.com").oidc("ledger-oidc").upgraded(seconds(410)),
                app("it", "helpdesk", "helpdesk.corp.example.com"),
                app("people", "directory", "people.corp.example.com"),
            ],
        );

        let idle = |app: DemoApp, timeout| {
            app.with("load-balancer-attributes", format!("idle_timeout.timeout_seconds={timeout}"))
        };
        self.failing(
            "checkout",
            seconds(840),
            [
                idle(app("payments", "cart", "cart.example.com"), 60).with("scheme", "internet-facing"),
                idle(app("payments", "gateway", "pay.example.com"), 60),
                idle(app("payments", "invoices", "invoices.example.com"), 300)
                    .created(seconds(86_400))
                    .upgraded(seconds(840)),
            ],
        );

        // The Secret exists now, but its creation does not trigger LBC.
        self.incidents.push((seconds(40), Incident::Secret(ObjectKey::new("partners", "portal-oidc"))));
        self.failing(
            "partners",
            seconds(505),
            [
                app("partners", "feeds", "feeds.partners.example.com").with("scheme", "internet-facing"),
                app("partners", "portal", "partners.example.com").oidc("portal-oidc"),
            ],
        );

        // In Kubernetes, the only sign of this failure is LBC's Event.
        let acl = "arn:aws:wafv2:eu-west-1:111122223333:regional/webacl/reports/6f1d2c3b-0a4e-4f58-b7c9-2e8d1a5b3c70";
        self.failing(
            "analytics",
            seconds(120),
            [
                app("data", "notebooks", "notebooks.corp.example.com"),
                app("data", "reports", "reports.corp.example.com").with("wafv2-acl-arn", acl),
            ],
        );

        gateway::install(self.store, self.account, self.now);
        self.incidents.push((seconds(700), Incident::Edit(gateway::add_filter)));
        self.incidents.push((seconds(700), Incident::Edit(gateway::add_newcomer)));

        // The Helm chart that provided the IngressClass was uninstalled before the Ingress.
        self.foreign(app("blog", "legacy", "blog.example.com").class("nginx").deleted(seconds(3 * 3600)));
    }

    fn silent_faults(&mut self) {
        self.healthy(
            "public-api",
            [
                app("api", "gateway", "api.example.com").with("scheme", "internet-facing"),
                app("api", "webhooks", "hooks.example.com"),
                app("orders", "orders-v2", "api.example.com/v2/orders"),
            ],
        );
        self.secret("monitoring", "sso", seconds(90 * 86_400));
        self.healthy(
            "observability",
            [
                app("monitoring", "alerts", "alerts.corp.example.com")
                    .with("healthcheck-pth", "/-/healthy")
                    .pods(DemoPods { probe: Some("/-/healthy"), ..DemoPods::default() }),
                app("monitoring", "dashboards", "dashboards.corp.example.com")
                    .oidc("sso")
                    .with("listen-ports", r#"[{"HTTP":80},{"HTTPS":443}]"#),
                app("monitoring", "traces", "traces.corp.example.com").oidc("sso"),
            ],
        );
        self.healthy(
            "media",
            [
                app("media", "images", "img.example.com").with("scheme", "internet-facing"),
                app("media", "thumbnails", "thumbs.example.com")
                    .pods(DemoPods { is_crashing: true, ..DemoPods::default() }),
                app("media", "uploads", "upload.example.com"),
            ],
        );
    }

    fn near_limits(&mut self) {
        // A certificate for each customer's domain, and no slot left for the next.
        let tenants = ["alder", "birch", "cedar", "larch", "maple"].map(|name| {
            let sites = ["api", "files", "help", "login"].map(|site| format!("{site}.{name}.example"));
            public(app("tenants", name, &format!("app.{name}.example")).also(sites).discovering())
        });
        self.healthy("tenants", tenants);

        // A rule for each campaign, and no rule is ever removed.
        let campaigns = (1..=90).map(|number| format!("offers.example.com/campaign-{number}"));
        let marketing = [
            app("marketing", "careers", "careers.example.com"),
            app("marketing", "offers", "offers.example.com/latest").also(campaigns),
        ];
        self.healthy("marketing", marketing.map(public));

        // An imported certificate, which nothing renews.
        let imported = issue_until(self.account, "status.example.com", self.now + seconds(6 * 86_400 + 5 * 3600));
        let page = app("status", "page", "status.example.com").with("certificate-arn", imported);
        self.healthy("status/page", [public(page)]);
    }

    fn healthy_groups(&mut self) {
        let storefront = [
            app("shop", "catalog", "www.example.com/catalog"),
            app("shop", "reviews", "www.example.com/reviews"),
            app("shop", "search", "www.example.com/search"),
            app("shop", "web", "www.example.com").with("group.order", "100"),
            app("shop", "wishlist", "www.example.com/wishlist"),
        ];
        self.healthy("storefront", storefront.map(public));
        let identity = [
            app("identity", "accounts", "account.example.com"),
            app("identity", "login", "login.example.com").with("healthcheck-path", "/healthz"),
        ];
        self.healthy("identity", identity.map(public));
        let support = [
            app("support", "chat", "chat.example.com"),
            app("support", "help-centre", "help.example.com"),
            app("support", "returns", "returns.example.com"),
        ];
        self.healthy("support", support.map(public));
        self.secret("platform", "sso", seconds(200 * 86_400));
        self.healthy(
            "developer-tools",
            [
                app("platform", "artifacts", "artifacts.corp.example.com"),
                app("platform", "builds", "ci.corp.example.com").oidc("sso"),
                app("platform", "deploys", "cd.corp.example.com").oidc("sso"),
                app("platform", "flags", "flags.corp.example.com"),
            ],
        );
        self.healthy(
            "logistics",
            [
                app("warehouse", "inventory", "inventory.corp.example.com"),
                app("warehouse", "picking", "picking.corp.example.com"),
                app("warehouse", "shipping", "shipping.corp.example.com"),
            ],
        );
        self.foreign(app("sandbox", "previews", "previews.corp.example.com").class("traefik"));
    }

    fn healthy(&mut self, name: &str, apps: impl IntoIterator<Item = DemoApp>) {
        apps.into_iter().for_each(|app| self.put(app, &GroupId::named(Owner::Lbc, name)));
    }

    fn failing(&mut self, name: &str, since: SignedDuration, apps: impl IntoIterator<Item = DemoApp>) {
        self.healthy(name, apps);
        self.incidents.push((since, Incident::Fault(GroupId::named(Owner::Lbc, name))));
    }

    fn foreign(&mut self, app: DemoApp) {
        let group = GroupId::implicit(Owner::Other, &app.key);
        self.put(app.published(&platform::proxy_balancer().dns_name), &group);
    }

    fn put(&mut self, app: DemoApp, group: &GroupId) {
        self.incidents.extend(app.deleted.map(|ago| (ago, Incident::Deletion(app.key.clone()))));
        app.deploy(self.store, self.account, group, self.now);
    }

    fn secret(&mut self, namespace: &str, name: &str, age: SignedDuration) {
        put_secret(self.store, &ObjectKey::new(namespace, name), self.now - age);
    }
}
