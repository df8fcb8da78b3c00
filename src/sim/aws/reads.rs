//! How the account answers questions.

use std::collections::BTreeMap;

use super::{Account, Balancer, SimAws};
use crate::aws::AwsReader;
use crate::model::Quotas;
use crate::model::aws::{
    AwsError, AwsErrorKind, Certificate, LiveListener, LoadBalancer, Stack, StackEvent, TargetGroup, TargetHealth,
};
use crate::model::objects::StringMap;

impl AwsReader for SimAws {
    async fn quotas(&self) -> Result<Quotas, AwsError> {
        Ok(self.account().quotas)
    }

    async fn load_balancers(&self) -> Result<Vec<LoadBalancer>, AwsError> {
        let untagged = |it: &Balancer| LoadBalancer { tags: StringMap::new(), ..it.description.clone() };
        Ok(self.account().load_balancers.values().map(untagged).collect())
    }

    async fn tags(&self, arns: &[String]) -> Result<BTreeMap<String, StringMap>, AwsError> {
        let account = self.account();
        Ok(arns.iter().filter_map(|arn| Some((arn.clone(), account.tags(arn)?.clone()))).collect())
    }

    async fn listeners(&self, load_balancer: &str) -> Result<Vec<LiveListener>, AwsError> {
        let account = self.account();
        Ok(find(&account.load_balancers, load_balancer, "elasticloadbalancing:DescribeListeners")?.listeners.clone())
    }

    async fn target_groups(&self, load_balancer: Option<&str>) -> Result<Vec<TargetGroup>, AwsError> {
        let account = self.account();
        if let Some(arn) = load_balancer {
            find(&account.load_balancers, arn, "elasticloadbalancing:DescribeTargetGroups")?;
        }
        let groups = account.target_groups.values();
        let asked = groups.filter(|it| load_balancer.is_none() || it.load_balancer.as_deref() == load_balancer);
        Ok(asked.map(|it| TargetGroup { tags: StringMap::new(), ..it.description.clone() }).collect())
    }

    async fn target_health(&self, target_group: &str) -> Result<Vec<TargetHealth>, AwsError> {
        let account = self.account();
        Ok(find(&account.target_groups, target_group, "elasticloadbalancing:DescribeTargetHealth")?.targets.clone())
    }

    async fn certificates(&self) -> Result<Vec<Certificate>, AwsError> {
        Ok(self.account().certificates.values().cloned().collect())
    }

    async fn certificate(&self, arn: &str) -> Result<Certificate, AwsError> {
        find(&self.account().certificates, arn, "acm:DescribeCertificate").cloned()
    }

    async fn stacks(&self) -> Result<Vec<Stack>, AwsError> {
        Ok(self.account().stacks.values().map(|it| it.description.clone()).collect())
    }

    async fn stack_events(&self, stack: &str) -> Result<Vec<StackEvent>, AwsError> {
        let account = self.account();
        let history = find(&account.stacks, stack, "cloudformation:DescribeStackEvents")?;
        Ok(history.events.iter().rev().cloned().collect())
    }
}

#[cfg(test)]
impl SimAws {
    /// All that a survey would read of the account at this moment.
    pub fn observations(&self, now: jiff::Timestamp) -> Vec<crate::model::aws::AwsObservation> {
        use crate::model::aws::{AwsObservation as Seen, AwsScope, Contents};

        let account = self.account();
        let lists = [
            Seen::Opened(AwsScope { region: Some(super::names::REGION.into()), ..AwsScope::default() }),
            Seen::Quotas(account.quotas),
            Seen::LoadBalancers(account.load_balancers.values().map(|it| it.description.clone()).collect()),
            Seen::Certificates(account.certificates.values().cloned().collect()),
            Seen::Stacks(account.stacks.values().map(|it| it.description.clone()).collect()),
        ];
        let contents = account.load_balancers.iter().map(|(arn, balancer)| {
            let groups = account.target_groups.values().filter(|it| it.load_balancer.as_ref() == Some(arn));
            let target_groups = groups.map(|it| it.description.clone()).collect();
            let contents = Some(Contents { listeners: balancer.listeners.clone(), target_groups });
            Seen::Contents { load_balancer: arn.clone(), contents, at: now }
        });
        let health = account.target_groups.iter();
        let health = health.map(|(arn, it)| Seen::Health { target_group: arn.clone(), targets: it.targets.clone() });
        let events = account
            .stacks
            .iter()
            .map(|(id, it)| Seen::StackEvents { stack: id.clone(), events: it.events.iter().rev().cloned().collect() });
        lists.into_iter().chain(contents).chain(health).chain(events).collect()
    }
}

impl Account {
    fn tags(&self, arn: &str) -> Option<&StringMap> {
        let of_balancer = self.load_balancers.get(arn).map(|it| &it.description.tags);
        of_balancer.or_else(|| self.target_groups.get(arn).map(|it| &it.description.tags))
    }
}

fn find<'a, T>(resources: &'a BTreeMap<String, T>, arn: &str, action: &'static str) -> Result<&'a T, AwsError> {
    resources.get(arn).ok_or_else(|| AwsError {
        action,
        kind: AwsErrorKind::NotFound,
        message: format!("{arn} not found"),
    })
}
