//! The stored form of all that was observed. Every later release has to open it, so a change needs a new version.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use strum::VariantArray;

use super::aws::AwsObservation;
use super::objects::{FieldManager, Ingress, Resource};
use super::{
    Coverage, CoverageGap, GroupId, GroupProgress, Kind, LabelQuery, ManifestFacts, Object, ObjectKey, ObjectRef,
    Observation, TimelineEntry,
};
use crate::text::redact;

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotFile {
    pub format: String,
    pub schema_version: u32,
    /// The name of the source, such as its kubeconfig context.
    pub cluster: String,
    pub at: Timestamp,
    /// The release of LBC that the operator gave.
    pub controller_version: Option<String>,
    pub kinds: Vec<SavedList>,
    pub queries: Vec<(LabelQuery, Result<Vec<SavedObject>, CoverageGap>)>,
    /// The reads of AWS, each with its time.
    pub aws: Vec<(Timestamp, AwsObservation)>,
    /// The time by which AWS should reflect each member's last observed change.
    pub settles_at: BTreeMap<String, Timestamp>,
    /// The engine's progress on each of albscope's own groups.
    pub progress: BTreeMap<Arc<str>, Arc<GroupProgress>>,
    pub timeline: Vec<(GroupId, Arc<TimelineEntry>)>,
}

/// The objects of one kind, and how much of it they are.
#[derive(Debug, Deserialize, Serialize)]
pub struct SavedList {
    pub kind: Kind,
    pub coverage: Coverage,
    pub objects: Vec<SavedObject>,
    /// The objects that were asked for by name without success, with the reason. `None` if there is no such object.
    pub misses: BTreeMap<ObjectKey, Option<CoverageGap>>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "WireObject", into = "WireObject")]
pub struct SavedObject(pub Object);

impl SnapshotFile {
    pub const FORMAT: &str = "albscope-snapshot";
    pub const VERSION: u32 = 1;

    /// The Kubernetes objects as their source would report them. A kind that the file's release did not know is unread.
    pub fn observations(&self) -> Vec<Observation> {
        let objects = |saved: &[SavedObject]| saved.iter().map(|SavedObject(object)| object.clone()).collect();
        let mut all = Vec::new();
        for &kind in Kind::VARIANTS {
            let list = self.kinds.iter().find(|list| list.kind == kind);
            let coverage = list.map_or(Coverage::Unchecked(CoverageGap::NotRead), |list| list.coverage.clone());
            let objects = list.map(|list| objects(&list.objects)).unwrap_or_default();
            all.push(Observation::Listed { kind, coverage, objects });
            all.extend(list.into_iter().flat_map(|list| &list.misses).map(|(key, gap)| {
                let object = ObjectRef::new(kind, key.clone());
                match gap {
                    Some(gap) => Observation::Unreadable(object, gap.clone()),
                    None => Observation::Absent(object),
                }
            }));
        }
        let answers = self.queries.iter().map(|(query, answer)| {
            Observation::Answered(query.clone(), answer.as_deref().map(objects).map_err(CoverageGap::clone))
        });
        all.into_iter().chain(answers).collect()
    }
}

/// An object in Kubernetes's form, beside what that form lacks.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct WireObject {
    kind: Kind,
    object: Box<RawValue>,
    managers: Box<[FieldManager]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undeclared: Option<Box<[String]>>,
    is_proposed: bool,
    /// For a manifest of an Ingress: what its files say, and its unchecked fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest: Option<(ManifestFacts, Vec<String>)>,
}

impl From<SavedObject> for WireObject {
    fn from(SavedObject(mut object): SavedObject) -> Self {
        let metadata = object.metadata().clone();
        let annotations = metadata.annotations.iter().map(|(key, value)| (key.clone(), redact(value).into_owned()));
        object.metadata_mut().annotations = annotations.collect();
        let manifest = Ingress::of(&object).filter(|_| !metadata.is_stored()).map(|ingress| {
            (ingress.manifest.clone(), ingress.manifest.unchecked.iter().map(ToString::to_string).collect())
        });
        Self {
            kind: object.kind(),
            object: to_raw_value(&object).expect("an object has only text as keys"),
            managers: metadata.managers,
            undeclared: metadata.undeclared,
            is_proposed: metadata.is_proposed,
            manifest,
        }
    }
}

impl TryFrom<WireObject> for SavedObject {
    type Error = String;

    fn try_from(wire: WireObject) -> Result<Self, String> {
        // The parser's own message would quote the object.
        let mut object = Object::deserialize(wire.kind, &mut serde_json::Deserializer::from_str(wire.object.get()))
            .map_err(|_| format!("an object of kind {} is malformed", wire.kind))?;
        let metadata = object.metadata_mut();
        (metadata.managers, metadata.undeclared, metadata.is_proposed) =
            (wire.managers, wire.undeclared, wire.is_proposed);
        if let (Object::Ingress(ingress), Some((facts, unchecked))) = (&mut object, wire.manifest) {
            let named = std::collections::HashSet::<_>::from_iter(unchecked);
            let fields = ingress.deciding_fields().map(|(field, _)| field);
            let unchecked = fields.filter(|field| named.contains(&field.to_string())).collect();
            Arc::make_mut(ingress).manifest = ManifestFacts { unchecked, ..facts };
        }
        Ok(Self(object))
    }
}
