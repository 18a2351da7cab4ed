//! Patterns for names, and the prefixes that pick a name's owner.

use crate::category::Retention;

/// A name in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob(pub String);

impl Glob {
    pub fn matches(&self, name: &str) -> bool {
        let Some((first, pattern)) = self.0.split_once('*') else { return self.0 == name };
        let (middle, last) = pattern.rsplit_once('*').unwrap_or(("", pattern));
        let Some(inner) = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
        middle.split('*').try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    }

    /// Whether this matches every name that `other` does. Only a `*` here can match a `*` there.
    pub fn includes(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    pub fn is_catch_all(&self) -> bool {
        self.0.bytes().all(|byte| byte == b'*')
    }
}

/// Who owns a state key or an artifact, from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Temp,
    Session,
    User,
    App,
}

impl Scope {
    pub fn of_key(key: &str) -> (Self, &str) {
        match key.split_once(':') {
            Some(("temp", name)) => (Self::Temp, name),
            Some(("user", name)) => (Self::User, name),
            Some(("app", name)) => (Self::App, name),
            _ => (Self::Session, key),
        }
    }

    pub fn of_file(name: &str) -> (Self, &str) {
        name.strip_prefix("user:").map_or((Self::Session, name), |name| (Self::User, name))
    }

    /// How long state in this scope lives.
    pub fn retention(self) -> Retention {
        match self {
            Self::Temp => Retention::Invocation,
            Self::Session => Retention::Session,
            Self::User | Self::App => Retention::UserManaged,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Temp => "the prefix `temp:`",
            Self::Session => "no prefix",
            Self::User => "the prefix `user:`",
            Self::App => "the prefix `app:`",
        }
    }
}
