use std::collections::HashMap;

use crate::{Json, Str};

/// Up to this many members, comparing every pair of keys is quicker than hashing them.
const FEW: usize = 24;

/// A JSON object: members in their written order, each key once. Order does not count for equality.
///
/// Finding a key scans the members, so build a large object with `collect`, not by repeated `insert`.
#[derive(Clone, Debug, Default)]
pub struct Object<'a>(Vec<(Str<'a>, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.0.iter_mut().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Sets `key`. A key that is already there keeps its place.
    pub fn insert(&mut self, key: impl Into<Str<'a>>, value: impl Into<Json<'a>>) {
        let key = key.into();
        match self.0.iter_mut().find(|(name, _)| *name == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((key, value.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(index).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Str<'a>, &mut Json<'a>) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str<'a>, &Json<'a>)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Str<'a>, &mut Json<'a>)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Lets `edit` change each key. If two become equal, the later value wins.
    pub fn edit_keys(&mut self, mut edit: impl FnMut(&mut Str<'a>)) {
        self.0.iter_mut().for_each(|(key, _)| edit(key));
        self.merge_repeats();
    }

    fn merge_repeats(&mut self) {
        let members = &mut self.0;
        let is_new = |index: usize| members[..index].iter().all(|(key, _)| key.raw() != members[index].0.raw());
        if members.len() <= FEW && (0..members.len()).all(|index| !members[index].0.is_escaped() && is_new(index)) {
            return;
        }
        let mut firsts = HashMap::with_capacity(members.len());
        let first_of: Vec<usize> = members
            .iter()
            .enumerate()
            .map(|(index, (key, _))| *firsts.entry(key.identity()).or_insert(index))
            .collect();
        for (index, &first) in first_of.iter().enumerate() {
            members[first].1 = std::mem::take(&mut members[index].1);
        }
        let mut places = first_of.into_iter().enumerate();
        members.retain(|_| places.next().is_some_and(|(index, first)| index == first));
    }
}

/// A repeated key keeps its first place and its last value.
impl<'a> FromIterator<(Str<'a>, Json<'a>)> for Object<'a> {
    fn from_iter<I: IntoIterator<Item = (Str<'a>, Json<'a>)>>(members: I) -> Self {
        let mut object = Self(members.into_iter().collect());
        object.merge_repeats();
        object
    }
}

impl<'a> IntoIterator for Object<'a> {
    type Item = (Str<'a>, Json<'a>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'b> PartialEq<Object<'b>> for Object<'_> {
    fn eq(&self, other: &Object<'b>) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if self.iter().zip(other.iter()).all(|((ours, _), (theirs, _))| ours == theirs) {
            return self.iter().zip(other.iter()).all(|((_, ours), (_, theirs))| ours == theirs);
        }
        let theirs: HashMap<_, _> = other.iter().map(|(key, value)| (key.identity(), value)).collect();
        self.iter().all(|(key, value)| theirs.get(&key.identity()).is_some_and(|theirs| value == *theirs))
    }
}

impl Eq for Object<'_> {}
