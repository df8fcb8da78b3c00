//! The notes on what the reading of files leaves unchecked.

use itertools::Itertools;

use super::Manifests;
use super::skip::SkipReason;
use crate::diagnose::UncheckedItem;
use crate::model::CoverageGap;
use crate::text::{count, some_of};

impl Manifests {
    /// The subjects of the notes.
    pub const NOTES: [&str; 5] = ["files", "kustomizations", "definitions", "rollouts", "gateway-objects"];

    /// The notes for a report. `every_definition` says that [`Self::check_every_definition`] has run.
    pub fn unchecked(&self, every_definition: bool) -> Vec<UncheckedItem> {
        let notes = [
            self.skipped_note(),
            self.kustomization_note(),
            self.definition_note(every_definition),
            self.rollout_note(),
            self.gateway_note(),
        ];
        let item =
            |(what, detail): (_, Option<_>)| Some(UncheckedItem { what, why: CoverageGap::NotRead, detail: detail? });
        Self::NOTES.into_iter().zip(notes).filter_map(item).collect()
    }

    fn skipped_note(&self) -> Option<String> {
        let files = self.skipped.iter().sorted().unique_by(|(_, file)| file).collect_vec();
        let with = |wanted| files.iter().filter(|(reason, _)| *reason == wanted).count();
        let (ingresses, unrelated) = (with(SkipReason::IngressTemplate), with(SkipReason::Unrelated));
        let templates = files.first().map(|_| files.len() - unrelated)?;
        let with_ingress = if ingresses > 0 { format!(" ({ingresses} with an Ingress)") } else { String::new() };
        let kinds = [
            (templates > 0).then(|| count(templates, "template") + &with_ingress),
            (unrelated > 0).then(|| count(unrelated, "unreadable file") + " of no audited kind"),
        ];
        let advice = " Render templates first, as in `helm template CHART | albscope audit -f -`.";
        let (kinds, names) = (kinds.iter().flatten().join(" and "), some_of(files.iter().map(|(_, file)| file)));
        Some(format!("Skipped {kinds}: {names}.{}", if templates > 0 { advice } else { "" }))
    }

    fn kustomization_note(&self) -> Option<String> {
        let folders =
            self.kustomizations.iter().map(|it| if it.as_os_str().is_empty() { ".".as_ref() } else { it.as_path() });
        let folders = Some(some_of(folders.map(|folder| folder.display()))).filter(|text| !text.is_empty())?;
        Some(format!(
            "What kustomize changes in {folders}, beyond the namespace and an Ingress's patch files. Use -k DIR."
        ))
    }

    fn definition_note(&self, every_definition: bool) -> Option<String> {
        let members = self.entries.iter().filter(|entry| entry.is_member());
        let members = members.map(|entry| entry.object.reference().member_key());
        let repeated = Some(some_of(members.duplicates())).filter(|text| !text.is_empty())?;
        Some(match every_definition {
            true => format!("Several files define {repeated}. Each is checked, but not against the other overlays."),
            false => {
                format!("Several files define {repeated}, and only the last is used. Give one overlay, as with -k.")
            }
        })
    }

    fn gateway_note(&self) -> Option<String> {
        let alternatives = self.entries.iter().filter(|entry| entry.is_unknown).map(|entry| entry.object.reference());
        let unknown = self.unknown.iter().cloned().chain(alternatives).filter(|object| object.kind.is_for_gateways());
        let unknown = Some(some_of(unknown.unique())).filter(|text| !text.is_empty())?;
        Some(format!("A placeholder or a patch leaves {unknown} unknown. Render the files first, or use -k DIR."))
    }

    fn rollout_note(&self) -> Option<String> {
        let ingresses = self.objects.values().filter_map(|entry| entry.ingress());
        let written = ingresses.filter(|it| !it.manifest.rollout_actions.is_empty()).map(|it| it.key());
        let written = Some(some_of(written)).filter(|text| !text.is_empty())?;
        Some(format!("The weights in the action that a Rollout writes on {written}."))
    }
}
