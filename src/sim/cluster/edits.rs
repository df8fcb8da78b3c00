//! How the simulated API server takes an operator's edits.

use serde_json::json;

use super::SimCluster;
use crate::engine::ClusterFault;
use crate::engine::actions::{Edit, Editor};
use crate::model::{Kind, ObjectRef};

impl Editor for SimCluster {
    async fn edit(&self, edit: &Edit, dry_run: bool) -> Result<(), ClusterFault> {
        let (mut cluster, object) = (self.lock(), ObjectRef::new(Kind::Ingress, edit.key().clone()));
        let is_current = match (edit, cluster.store.get(&object).map(|it| it.metadata())) {
            (Edit::Create(_), held) => held.is_none(),
            (_, None) => return Err(ClusterFault::Gone),
            (Edit::Annotate { version, .. }, Some(held)) => version.is_none() || *version == held.resource_version,
            (Edit::Replace(copy), Some(held)) => copy.metadata.resource_version == held.resource_version,
            (Edit::Delete { uid, .. }, Some(held)) => uid.is_none() || *uid == held.uid,
        };
        match edit {
            _ if !is_current => return Err(ClusterFault::Conflict),
            _ if dry_run => {}
            Edit::Annotate { ingress, changes, .. } => {
                changes.iter().for_each(|change| cluster.annotate(ingress, change.key, change.new.as_deref()));
            }
            Edit::Create(copy) | Edit::Replace(copy) => _ = cluster.apply(Kind::Ingress, json!(copy)),
            Edit::Delete { .. } => cluster.delete(&object),
        }
        Ok(())
    }
}
