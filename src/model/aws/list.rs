//! A cached list of AWS resources, with an index whose keys also say which results a change invalidates.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{AwsKey, Certificate, LoadBalancer, Stack};
use crate::model::{GroupId, Owner};

pub trait AwsListItem: PartialEq {
    fn arn(&self) -> &str;

    /// The keys under which the resource is indexed.
    fn keys(&self) -> Vec<AwsKey>;
}

#[derive(Clone, Debug)]
pub struct AwsList<T> {
    is_read: bool,
    pub(super) items: BTreeMap<String, Arc<T>>,
    index: HashMap<AwsKey, BTreeSet<String>>,
}

impl<T> Default for AwsList<T> {
    fn default() -> Self {
        Self { is_read: false, items: BTreeMap::new(), index: HashMap::new() }
    }
}

impl<T: AwsListItem> AwsList<T> {
    /// Whether the list has been read. Until then, an absent resource is unknown, not missing.
    pub fn is_read(&self) -> bool {
        self.is_read
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<T>> {
        self.items.values()
    }

    /// A copy of the list, if it has been read.
    pub(super) fn to_list(&self) -> Option<Vec<T>>
    where
        T: Clone,
    {
        self.is_read.then(|| self.all().map(|item| T::clone(item)).collect())
    }

    /// The resources indexed under `key`, in ARN order.
    pub fn under(&self, key: &AwsKey) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        self.index.get(key).into_iter().flatten().filter_map(|arn| self.items.get(arn))
    }

    /// Replaces the whole list, and returns the ARNs that were removed.
    pub(super) fn replace(&mut self, list: Vec<T>, changed: &mut dyn FnMut(AwsKey)) -> BTreeSet<String> {
        if !std::mem::replace(&mut self.is_read, true) {
            changed(AwsKey::Everything);
        }
        let mut gone: BTreeSet<_> = self.items.keys().cloned().collect();
        for item in list {
            gone.remove(item.arn());
            self.insert(item, changed);
        }
        gone.iter().for_each(|arn| self.remove(arn, changed));
        gone
    }

    pub(super) fn insert(&mut self, item: T, changed: &mut dyn FnMut(AwsKey)) {
        if self.items.get(item.arn()).is_some_and(|cached| **cached == item) {
            return;
        }
        self.remove(item.arn(), changed);
        for key in item.keys() {
            self.index.entry(key.clone()).or_default().insert(item.arn().to_owned());
            changed(key);
        }
        self.items.insert(item.arn().to_owned(), Arc::new(item));
    }

    pub(super) fn remove(&mut self, arn: &str, changed: &mut dyn FnMut(AwsKey)) {
        for key in self.items.remove(arn).iter().flat_map(|item| item.keys()) {
            if self.index.get_mut(&key).is_some_and(|arns| arns.remove(arn) && arns.is_empty()) {
                self.index.remove(&key);
            }
            changed(key);
        }
    }
}

impl AwsListItem for LoadBalancer {
    fn arn(&self) -> &str {
        &self.arn
    }

    fn keys(&self) -> Vec<AwsKey> {
        let group = self.ownership().map(|ownership| AwsKey::Group(ownership.group));
        group.into_iter().chain([AwsKey::address(&self.dns_name)]).collect()
    }
}

impl AwsListItem for Stack {
    fn arn(&self) -> &str {
        &self.id
    }

    fn keys(&self) -> Vec<AwsKey> {
        let Some(ownership) = self.ownership() else { return Vec::new() };
        let alone = self.dedicated_to().map(|ingress| GroupId::implicit(Owner::Kiac, &ingress));
        let of_kiac = (ownership.group.owner == Owner::Kiac).then_some(AwsKey::KiacStacks);
        alone
            .into_iter()
            .chain([ownership.group])
            .map(AwsKey::Group)
            .chain(self.address().map(AwsKey::Address))
            .chain(of_kiac)
            .collect()
    }
}

impl AwsListItem for Certificate {
    fn arn(&self) -> &str {
        &self.arn
    }

    fn keys(&self) -> Vec<AwsKey> {
        let domains = self.domains.iter().map(|domain| AwsKey::Domain(domain.to_ascii_lowercase()));
        domains.chain([AwsKey::Certificate(self.arn.clone())]).collect()
    }
}
