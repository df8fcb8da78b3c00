//! Labels, annotations and tags.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use internment::ArcIntern;
use serde::{Deserialize, Serialize, Serializer};

/// Strings by key, in key order. A large cluster has tens of thousands of small maps with much the same entries, so this
/// is a sorted list of interned strings: a `BTreeMap` takes over 500 bytes for its first entry.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct StringMap(Vec<Entry>);

type Entry = (ArcIntern<String>, ArcIntern<String>);
type Entries<'a> = std::iter::Map<std::slice::Iter<'a, Entry>, fn(&Entry) -> (&String, &String)>;

impl StringMap {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&String> {
        Some(&self.0[self.position(key).ok()?].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    /// Returns the key's previous value.
    pub fn insert(&mut self, key: String, value: String) -> Option<String> {
        match self.position(&key) {
            Ok(index) => return Some(std::mem::replace(&mut self.0[index].1, value.into()).to_string()),
            Err(index) => self.0.insert(index, (key.into(), value.into())),
        }
        None
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        Some(self.0.remove(self.position(key).ok()?).1.to_string())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&String, &String) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> Entries<'_> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &String> + Clone {
        self.iter().map(|(_, value)| value)
    }
}

#[cfg(test)]
impl<Key: AsRef<str> + ?Sized> std::ops::Index<&Key> for StringMap {
    type Output = String;

    fn index(&self, key: &Key) -> &String {
        self.get(key.as_ref()).expect("the key is set")
    }
}

impl From<BTreeMap<String, String>> for StringMap {
    fn from(map: BTreeMap<String, String>) -> Self {
        let mut entries = Vec::with_capacity(map.len());
        entries.extend(map.into_iter().map(|(key, value)| (key.into(), value.into())));
        Self(entries)
    }
}

impl<const N: usize> From<[(String, String); N]> for StringMap {
    fn from(entries: [(String, String); N]) -> Self {
        Self::from_iter(entries)
    }
}

/// Of several values for one key, the last is kept.
impl FromIterator<(String, String)> for StringMap {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(entries: I) -> Self {
        BTreeMap::from_iter(entries).into()
    }
}

impl Extend<(String, String)> for StringMap {
    fn extend<I: IntoIterator<Item = (String, String)>>(&mut self, entries: I) {
        *self = std::mem::take(self).into_iter().chain(entries).collect();
    }
}

impl IntoIterator for StringMap {
    type Item = (String, String);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.iter().map(|(key, value)| (key.clone(), value.clone()))).into_iter()
    }
}

impl<'a> IntoIterator for &'a StringMap {
    type Item = (&'a String, &'a String);
    type IntoIter = Entries<'a>;

    fn into_iter(self) -> Entries<'a> {
        self.iter()
    }
}

/// By content, since an interned string hashes by its address, which another string may get later.
impl Hash for StringMap {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Vec::from_iter(self).hash(state);
    }
}

impl Serialize for StringMap {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self)
    }
}

impl fmt::Debug for StringMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}
