//! Annotation lookup, which also records invalid values.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use super::{AnnotationScope, KnownAnnotation, syntax};
use crate::model::objects::{Ingress, IngressClassParams, Metadata, ParamsSpec, Service, StringMap};
use crate::model::{Field, Kind, LbcChange, LbcFlags, LbcVersion, Origin, Sourced};

/// The error in an annotation's value, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValueError {
    pub what: String,
    pub remedy: ValueFix,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValueFix {
    /// The value to use. It completes the sentence "Set it to …".
    SetTo(String),
    /// An edit within the value. It completes the sentence "In it, …".
    Advice(String),
}

impl ValueError {
    pub fn new(what: impl Into<String>, wanted: impl Into<String>) -> Self {
        Self { what: what.into(), remedy: ValueFix::SetTo(wanted.into()) }
    }

    pub fn advising(what: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { what: what.into(), remedy: ValueFix::Advice(advice.into()) }
    }
}

/// An invalid value's error, with the object and field that hold the value.
pub type InvalidValue = Sourced<ValueError>;

/// The invalid values found and the bytes read so far while parsing one Ingress's settings.
#[derive(Default)]
pub struct ParseState {
    pub invalid: RefCell<Vec<InvalidValue>>,
    pub bytes_read: Cell<usize>,
    /// The limit on `bytes_read`. Past it, every annotation reads as absent, and the caller discards the result.
    pub max_bytes: Cell<Option<usize>>,
    /// Whether another release of LBC would read something differently.
    pub depends_on_version: Cell<bool>,
}

/// A reader of one Ingress's annotations, with overrides from a Service and from IngressClassParams.
///
/// An invalid value is recorded and then read as absent, so that parsing finds every fault, not just the first.
#[derive(Clone, Copy)]
pub struct Annotations<'a> {
    ingress: &'a Ingress,
    service: Option<&'a Service>,
    params: Option<&'a IngressClassParams>,
    flags: &'a LbcFlags,
    notes: &'a ParseState,
}

impl<'a> Annotations<'a> {
    pub fn new(
        ingress: &'a Ingress,
        params: Option<&'a IngressClassParams>,
        flags: &'a LbcFlags,
        notes: &'a ParseState,
    ) -> Self {
        Self { ingress, service: None, params, flags, notes }
    }

    pub fn version(&self) -> LbcVersion {
        self.flags.version
    }

    /// Returns a reader in which this Service's annotations, if any, override the Ingress's.
    pub fn under(self, service: Option<&'a Service>) -> Self {
        Self { service, ..self }
    }

    pub fn ingress(&self) -> &'a Ingress {
        self.ingress
    }

    /// The origin that the annotation `name` has on the Ingress, whether or not it is set.
    pub fn origin(&self, name: impl Into<Cow<'static, str>>) -> Origin {
        Origin::member(self.ingress.key(), Field::alb(name))
    }

    pub fn text(&self, name: impl Into<Cow<'static, str>>) -> Option<Sourced<&'a str>> {
        let name = name.into();
        debug_assert!(
            KnownAnnotation::find(&name)
                .is_some_and(|known| self.service.is_none() || known.scope != AnnotationScope::Ingress),
            "{name} is not in the table of annotations, or has the wrong scope there"
        );
        let on = |kind, metadata: &'a Metadata| Some((kind, metadata, metadata.alb_annotation(&name)?));
        let on_service = self.service.and_then(|service| on(Kind::Service, &service.metadata));
        let (kind, metadata, value) = on_service.or_else(|| on(Kind::Ingress, &self.ingress.metadata))?;
        self.count(value.len());
        let known = KnownAnnotation::find(&name)?;
        self.notes.depends_on_version.update(|depends| depends || known.since > LbcVersion::OLDEST);
        (!self.is_past_limit() && self.flags.reads(known))
            .then(|| Sourced { value, origin: Origin::new(kind, &metadata.key, Field::Alb(name)) })
    }

    /// Counts text towards the limit on what is read for one Ingress.
    pub fn count(&self, bytes: usize) {
        self.notes.bytes_read.update(|read| read + bytes);
    }

    pub fn is_past_limit(&self) -> bool {
        self.notes.max_bytes.get().is_some_and(|max| self.notes.bytes_read.get() > max)
    }

    pub fn string(&self, name: &'static str) -> Option<Sourced<String>> {
        self.text(name).map(|text| text.map(Into::into))
    }

    pub fn list(&self, name: &'static str) -> Option<Sourced<Vec<String>>> {
        self.text(name).map(|text| text.map(syntax::list))
    }

    pub fn parsed<T>(
        &self,
        name: impl Into<Cow<'static, str>>,
        parse: impl FnOnce(&'a str) -> Result<T, ValueError>,
    ) -> Option<Sourced<T>> {
        self.check(self.text(name), parse)
    }

    /// Parses an annotation whose syntax differs between releases.
    pub fn parsed_by_version<T: PartialEq>(
        &self,
        name: impl Into<Cow<'static, str>>,
        parse: impl Fn(&'a str, LbcVersion) -> Result<T, ValueError>,
    ) -> Option<Sourced<T>> {
        self.parsed(name, |text| {
            let other =
                if self.version().has(LbcChange::StrictCapacity) { LbcVersion::OLDEST } else { LbcVersion::NEWEST };
            let parsed = parse(text, self.version());
            self.notes.depends_on_version.update(|depends| depends || parsed != parse(text, other));
            parsed
        })
    }

    pub fn map(&self, name: impl Into<Cow<'static, str>>) -> Option<Sourced<StringMap>> {
        self.parsed_by_version(name, syntax::map)
    }

    /// Converts a value, or records the error and returns `None`.
    pub fn check<T, U>(
        &self,
        raw: Option<Sourced<T>>,
        convert: impl FnOnce(T) -> Result<U, ValueError>,
    ) -> Option<Sourced<U>> {
        let Sourced { value, origin } = raw?;
        match convert(value) {
            Ok(value) => Some(Sourced { value, origin }),
            Err(problem) => {
                self.refuse(origin, problem);
                None
            }
        }
    }

    pub fn refuse(&self, origin: Origin, problem: ValueError) {
        self.notes.invalid.borrow_mut().push(Sourced { value: problem, origin });
    }

    /// Reads a field of the IngressClassParams, which overrides any annotation.
    pub fn param<T>(&self, path: &'static str, pick: impl FnOnce(&'a ParamsSpec) -> Option<T>) -> Option<Sourced<T>> {
        let params = self.params?;
        let value = pick(&params.spec)?;
        Some(Sourced { value, origin: Origin::new(self.flags.params_kind(), &params.metadata.key, Field::At(path)) })
    }

    /// Reads a string from the IngressClassParams or, if it is empty there, from the annotation.
    pub fn overridable(
        &self,
        name: &'static str,
        path: &'static str,
        pick: impl FnOnce(&'a ParamsSpec) -> Option<&'a String>,
    ) -> Option<Sourced<&'a str>> {
        let set = |spec| pick(spec).map(String::as_str).filter(|text| !text.is_empty());
        self.param(path, set).or_else(|| self.text(name))
    }

    /// Reads a list from the IngressClassParams or, if empty there, from the annotation. `None` if both are empty.
    pub fn overridable_list(
        &self,
        name: &'static str,
        path: &'static str,
        pick: impl FnOnce(&'a ParamsSpec) -> &'a Vec<String>,
    ) -> Option<Sourced<Vec<String>>> {
        let set = |spec| Some(pick(spec)).filter(|items| !items.is_empty()).cloned();
        self.param(path, set).or_else(|| self.list(name)).filter(|list| !list.value.is_empty())
    }
}
