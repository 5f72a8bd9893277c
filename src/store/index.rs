//! The cached records of one kind, by name and by target.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    ops::{Bound, Deref},
    sync::Arc,
};

use super::entry::Header;
use crate::k8s::Served;

/// The records that a list or a watch is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    All(Served),
    Namespace(Served, String),
    /// The one record with this namespace and name.
    One(Served, String, String),
}

impl Scope {
    pub(super) fn contains(&self, record: &Header) -> bool {
        self.served() == record.served
            && self.namespace().is_none_or(|namespace| namespace == record.namespace)
            && !matches!(self, Self::One(_, _, name) if *name != record.name)
    }

    pub(super) fn served(&self) -> Served {
        let (Self::All(served) | Self::Namespace(served, _) | Self::One(served, ..)) = self;
        *served
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        match self {
            Self::All(_) => None,
            Self::Namespace(_, namespace) | Self::One(_, namespace, _) => Some(namespace),
        }
    }

    /// Every scope that contains the record.
    pub(super) fn around(record: &Header) -> [Self; 3] {
        let (served, namespace) = (record.served, || record.namespace.clone());
        [
            Self::All(served),
            Self::Namespace(served, namespace()),
            Self::One(served, namespace(), record.name.clone()),
        ]
    }
}

/// An entry that sorts by its name, which saves a copy of the name as a key.
struct Named<E>(Arc<E>);

impl<E: Deref<Target = Header>> Borrow<str> for Named<E> {
    fn borrow(&self) -> &str {
        &self.0.name
    }
}

impl<E: Deref<Target = Header>> Ord for Named<E> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.name.cmp(&other.0.name)
    }
}

impl<E: Deref<Target = Header>> PartialOrd for Named<E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<E: Deref<Target = Header>> PartialEq for Named<E> {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl<E: Deref<Target = Header>> Eq for Named<E> {}

pub struct Index<E> {
    /// The entries of each namespace. A namespace with no entries is absent.
    by_name: BTreeMap<Box<str>, BTreeSet<Named<E>>>,
    /// The entries on each target, sorted by their version. A target with no entries is absent.
    by_target: BTreeMap<Arc<str>, Vec<Arc<E>>>,
}

impl<E> Default for Index<E> {
    fn default() -> Self {
        Self { by_name: BTreeMap::new(), by_target: BTreeMap::new() }
    }
}

impl<E: Deref<Target = Header>> Index<E> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<E>> {
        Some(&self.by_name.get(namespace)?.get(name)?.0)
    }

    /// Every entry, sorted by namespace and name.
    pub fn all(&self) -> impl Iterator<Item = &Arc<E>> {
        self.by_name.values().flatten().map(|named| &named.0)
    }

    /// The entries of a namespace whose names do not sort before `name`.
    pub fn starting_at<'a>(&'a self, namespace: &str, name: &'a str) -> impl Iterator<Item = &'a Arc<E>> {
        let range = (Bound::Included(name), Bound::Unbounded);
        self.by_name.get(namespace).into_iter().flat_map(move |it| it.range::<str, _>(range)).map(|it| &it.0)
    }

    pub fn in_scope(&self, scope: &Scope) -> Vec<Arc<E>> {
        match scope {
            Scope::All(_) => self.all().cloned().collect(),
            Scope::Namespace(_, namespace) => self.starting_at(namespace, "").cloned().collect(),
            Scope::One(_, namespace, name) => Vec::from_iter(self.get(namespace, name).cloned()),
        }
    }

    pub fn on_target(&self, key: &str) -> impl Iterator<Item = &Arc<E>> + use<'_, E> {
        self.by_target.get(key).into_iter().flatten()
    }

    pub fn insert(&mut self, entry: Arc<E>) {
        for key in &entry.targets {
            let entries = self.by_target.entry(key.clone()).or_default();
            // An Operation may name a target twice, and is still listed once.
            if let Err(place) = Self::find(entries, &entry) {
                entries.insert(place, entry.clone());
            }
        }
        self.by_name.entry((*entry.namespace).into()).or_default().replace(Named(entry));
    }

    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Arc<E>> {
        let names = self.by_name.get_mut(namespace)?;
        let Named(old) = names.take(name)?;
        if names.is_empty() {
            self.by_name.remove(namespace);
        }
        for key in &old.targets {
            let Some(entries) = self.by_target.get_mut(key) else { continue };
            if let Ok(place) = Self::find(entries, &old) {
                entries.remove(place);
            }
            if entries.is_empty() {
                self.by_target.remove(key);
            }
        }
        Some(old)
    }

    fn find(entries: &[Arc<E>], entry: &Header) -> Result<usize, usize> {
        entries.binary_search_by_key(&entry.resource_version, |it| it.resource_version)
    }
}
