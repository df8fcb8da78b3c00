//! The demo's teams, and what has gone wrong for them.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::app::{App, app, issue_until};
use super::platform;
use crate::diagnose::Analyzer;
use crate::model::aws::TargetState;
use crate::model::{GroupId, Kind, ObjectKey, ObjectRef, Owner};
use crate::sim::aws::Account;
use crate::sim::lbc::{self, Failure, Lbc, Retrying};
use crate::sim::store::{Store, stamp};

const LAST_SUCCESS: SignedDuration = seconds(1500);

const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

fn public(app: App) -> App {
    app.with("scheme", "internet-facing")
        .with("listen-ports", r#"[{"HTTP":80},{"HTTPS":443}]"#)
        .with("ssl-redirect", "443")
}

struct Stage<'a> {
    store: &'a mut Store,
    lbc: &'a mut Lbc,
    account: &'a mut Account,
    now: Timestamp,
    /// The Ingresses that have been deleted since the last success, and when.
    deletions: Vec<(ObjectKey, Timestamp)>,
}

pub fn stage(store: &mut Store, lbc: &mut Lbc, account: &mut Account, now: Timestamp) {
    let mut stage = Stage { store, lbc, account, now, deletions: Vec::new() };
    stage.blocked_groups();
    stage.silent_faults();
    stage.near_limits();
    stage.healthy_groups();
    stage.deploy();
    stage.since_then();
}

impl Stage<'_> {
    fn blocked_groups(&mut self) {
        // One missing Secret freezes five teams, and a deletion with them.
        self.failing(
            "intranet",
            seconds(410),
            Failure::Build(r#"ingress: finance/ledger: secrets "ledger-oidc" not found"#),
            [
                app("docs", "handbook", "handbook.corp.example.com"),
                app("docs", "old-wiki", "wiki.corp.example.com").deleted(seconds(410)),
                app("finance", "expenses", "expenses.corp.example.com"),
                app("finance", "ledger", "ledger.corp.example.com").oidc("ledger-oidc"),
                app("it", "helpdesk", "helpdesk.corp.example.com"),
                app("people", "directory", "people.corp.example.com"),
            ],
        );

        let idle =
            |app: App, timeout| app.with("load-balancer-attributes", format!("idle_timeout.timeout_seconds={timeout}"));
        self.failing(
            "checkout",
            seconds(840),
            Failure::Build("conflicting load balancer attributes idle_timeout.timeout_seconds: 60 | 300"),
            [
                idle(app("payments", "cart", "cart.example.com"), 60).with("scheme", "internet-facing"),
                idle(app("payments", "gateway", "pay.example.com"), 60),
                idle(app("payments", "invoices", "invoices.example.com"), 300).created(seconds(86_400)),
            ],
        );

        // The Secret is there now, but nothing tells LBC.
        self.secret("partners", "portal-oidc", seconds(40));
        self.failing(
            "partners",
            seconds(505),
            Failure::Build(r#"ingress: partners/portal: secrets "portal-oidc" not found"#),
            [
                app("partners", "feeds", "feeds.partners.example.com").with("scheme", "internet-facing"),
                app("partners", "portal", "partners.example.com").oidc("portal-oidc"),
            ],
        );

        // Nothing in Kubernetes shows this one, except LBC's Event.
        let acl = "arn:aws:wafv2:eu-west-1:111122223333:regional/webacl/reports/6f1d2c3b-0a4e-4f58-b7c9-2e8d1a5b3c70";
        self.failing(
            "analytics",
            seconds(120),
            Failure::Aws {
                operation: "WAFV2: AssociateWebACL",
                refusal: "api error AccessDeniedException: User: arn:aws:sts::111122223333:assumed-role/demo-lbc/controller \
                          is not authorized to perform: wafv2:AssociateWebACL on resource: \
                          arn:aws:wafv2:eu-west-1:111122223333:regional/webacl/reports/6f1d2c3b-0a4e-4f58-b7c9-2e8d1a5b3c70",
            },
            [
                app("data", "notebooks", "notebooks.corp.example.com"),
                app("data", "reports", "reports.corp.example.com").with("wafv2-acl-arn", acl),
            ],
        );

        // The chart that brought the class was uninstalled first.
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
                app("monitoring", "alerts", "alerts.corp.example.com").with("healthcheck-pth", "/-/healthy"),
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
                app("media", "thumbnails", "thumbs.example.com").ready_pods(0),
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

        // A rule for each campaign, and none is ever taken down.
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

    /// LBC's last success with each group.
    fn deploy(&mut self) {
        let mut analyzer = Analyzer::default();
        self.store.lists().into_iter().for_each(|list| analyzer.observe(list));
        for report in analyzer.snapshot(self.now).groups.iter().filter(|it| it.group.id.owner == Owner::Lbc) {
            lbc::deploy(report, self.store, self.account, self.now - LAST_SUCCESS);
        }
    }

    fn since_then(&mut self) {
        for (ingress, at) in self.deletions.drain(..) {
            let ingress = ObjectRef::new(Kind::Ingress, ingress);
            self.store.edit(&ingress, at, |ingress| ingress["metadata"]["deletionTimestamp"] = stamp(at));
        }
        // With its health check's path misspelt, the ALB asks for `/`.
        let backends = self.account.target_groups.values_mut();
        let alerts = backends.filter(|backend| backend.description.name.starts_with("k8s-monitori-alerts-"));
        for target in alerts.flat_map(|backend| &mut backend.targets) {
            target.state = TargetState::Unhealthy;
            target.reason = Some("Target.ResponseCodeMismatch: Health checks failed with these codes: [404]".into());
        }
    }

    fn healthy(&mut self, name: &str, apps: impl IntoIterator<Item = App>) {
        self.group(name, apps);
    }

    fn failing(&mut self, name: &str, since: SignedDuration, failure: Failure, apps: impl IntoIterator<Item = App>) {
        let members = self.group(name, apps);
        let group = GroupId::named(Owner::Lbc, name);
        self.lbc.enqueue(Retrying { group, members, failure, failures: 0, due: self.now - since });
    }

    /// Deploys a group that LBC last reconciled well before any fault. Gives its active members.
    fn group(&mut self, name: &str, apps: impl IntoIterator<Item = App>) -> Vec<ObjectKey> {
        let mut active = Vec::new();
        for app in apps {
            active.extend(app.deleted.is_none().then(|| app.key.clone()));
            self.put(app, &GroupId::named(Owner::Lbc, name));
        }
        self.lbc.succeed(self.store, &active, self.now - LAST_SUCCESS);
        active
    }

    fn foreign(&mut self, app: App) {
        let group = GroupId::implicit(Owner::Other, &app.key);
        self.put(app.published(&platform::proxy_balancer().dns_name), &group);
    }

    fn put(&mut self, app: App, group: &GroupId) {
        self.deletions.extend(app.deleted.map(|ago| (app.key.clone(), self.now - ago)));
        app.deploy(self.store, self.account, group, self.now);
    }

    fn secret(&mut self, namespace: &str, name: &str, age: SignedDuration) {
        let secret =
            json!({"metadata": {"namespace": namespace, "name": name}, "data": {"clientID": "", "clientSecret": ""}});
        self.store.put(Kind::Secret, secret, self.now - age);
    }
}
