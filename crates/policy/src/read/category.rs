//! Reads one category, and checks that its home can keep its promises.

use ctxstore_redact::Redactor;

use super::values::{Field, Fields, Reader, closest, quote};
use crate::category::{Category, Home, Matcher, Retention};
use crate::glob::{Glob, Scope};
use crate::item::{EventKind, MemoryKind};

const KEYS: &[&str] =
    &["name", "description", "home", "match", "retention", "sensitive", "deleted_by", "max_versions", "redaction"];
const HOMES: [Home; 4] = [Home::Event, Home::State, Home::Memory, Home::Artifact];
const CLASSES: [(&str, Retention); 3] =
    [("invocation", Retention::Invocation), ("session", Retention::Session), ("user-managed", Retention::UserManaged)];
/// The retention of a sensitive artifact whose caller must choose one.
const EXPLICIT: &str = "explicit";

impl Reader {
    pub fn category(&mut self, entry: Field<'_>, app_redactor: &Redactor) -> Option<Category> {
        let fields = self.fields(Some(entry), KEYS);
        let name = self.required(&fields, "name", "a category");
        let name = self.name(name);
        let home = self.required(&fields, "home", "a category");
        let home = self.choice(home, &HOMES.map(|home| (home.name(), home)));
        let description = self.text(fields.get("description")).unwrap_or_default().to_owned();
        let sensitive = self.flag(fields.get("sensitive"));
        let problems_before = self.problems.len();
        let stated = self.retention(fields.get("retention"));
        let retention_is_sound = self.problems.len() == problems_before;
        let home = home?;
        let matcher = self.matcher(fields.get("match"), home);
        let retention = match home {
            Home::Event => stated.or(Some(Retention::Session)),
            Home::State => stated.or(matcher.names.first().map(|(scope, _)| scope.retention())),
            Home::Memory | Home::Artifact => stated,
        };
        let category = Category {
            name: name.unwrap_or_default().to_owned(),
            description,
            home,
            retention,
            sensitive,
            max_versions: self.count(fields.get("max_versions"), 1),
            redactor: fields.get("redaction").map(|field| {
                if field.is_word("app") { app_redactor.clone() } else { self.redactor(Some(field), app_redactor) }
            }),
            matcher,
        };
        for field in fields.iter().filter(|field| matches!(field.key, "max_versions" | "redaction")) {
            if home != Home::Artifact {
                self.problem(field.line, format!("only an artifact category takes `{}`", field.key));
            }
        }
        if retention_is_sound {
            self.check_retention(&category, &fields);
            self.check_owner(&category, fields.get("deleted_by"));
        }
        name.map(|_| category)
    }

    /// Names of categories and topics become metric labels and audit fields.
    fn name<'a>(&mut self, field: Option<Field<'a>>) -> Option<&'a str> {
        let name = self.text(field)?;
        if name.len() > 64 || !name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) {
            self.problem(
                field?.line,
                format!("{} is no name: use up to 64 letters, digits, `_`, `-` and `.`", quote(name)),
            );
        }
        Some(name)
    }

    fn retention(&mut self, field: Option<Field<'_>>) -> Option<Retention> {
        let given = field.filter(|field| !field.is_word(EXPLICIT))?;
        if closest(self.text(field)?, &CLASSES.map(|(name, _)| name)).is_some() {
            return self.choice(Some(given), &CLASSES);
        }
        self.ttl(field, "invocation, session, user-managed or ").map(Retention::Duration)
    }

    fn check_retention(&mut self, category: &Category, fields: &Fields<'_>) {
        let given = fields.get("retention");
        let line = given.map_or(fields.line, |field| field.line);
        let explicit = given.is_some_and(|field| field.is_word(EXPLICIT));
        let mut scopes = category.matcher.names.iter().map(|(scope, _)| *scope);
        let message = match (category.home, category.retention) {
            (home, _) if explicit && !(home == Home::Artifact && category.sensitive) => {
                "only a sensitive artifact can leave its retention to the caller with `explicit`"
            }
            (Home::Event, Some(class)) if class != Retention::Session => {
                "events live as long as their session; use `session`, and limit that with `sessions.ttl`"
            }
            (Home::State, Some(Retention::Duration(_))) => {
                "state cannot expire by itself; use `session` with `sessions.ttl`, or keep this in memory"
            }
            (Home::State, _) if fields.get("match").is_none() => "a state category needs `match.key`",
            (Home::State, Some(class)) => {
                let Some(scope) = scopes.find(|scope| scope.retention() != class) else { return };
                let (prefix, actual) = (scope.describe(), scope.retention());
                return self.problem(
                    line,
                    format!("a key with {prefix} has {actual} retention, but this category has {class}"),
                );
            }
            (Home::Memory | Home::Artifact, Some(Retention::Invocation)) => {
                "only `temp:` state has invocation retention; the shortest class here is `session`"
            }
            (Home::Artifact, Some(Retention::Session)) if scopes.any(|scope| scope == Scope::User) => {
                "a `user:` artifact spans sessions, so it cannot have session retention"
            }
            (Home::Artifact, None) if category.sensitive && !explicit => {
                "a sensitive artifact needs `retention`: a class, a duration, or `explicit` to make each caller give one"
            }
            _ => return,
        };
        self.problem(line, message);
    }

    /// A home's service deletes what it holds. The session service also starts the deletion of what ends with a session.
    fn check_owner(&mut self, category: &Category, field: Option<Field<'_>>) {
        let services = ["session", "memory", "artifact"].map(|service| (service, service));
        let (Some(field), Some(owner)) = (field, self.choice(field, &services)) else { return };
        let holder = category.home.service();
        if owner != holder && !(owner == "session" && category.retention == Some(Retention::Session)) {
            self.problem(
                field.line,
                format!("the {owner} service never deletes this category; the {holder} service does"),
            );
        }
    }

    fn matcher(&mut self, field: Option<Field<'_>>, home: Home) -> Matcher {
        let fields = self.fields(field, &["key", "filename", "kind", "author", "tool", "topic"]);
        let mut matcher = Matcher::default();
        for field in fields.iter() {
            let items = field.items();
            if items.is_empty() {
                self.problem(field.line, format!("`{}` lists nothing", field.key));
            }
            for item in items {
                let event_kinds = EventKind::ALL.map(|kind| (kind.name(), kind));
                let memory_kinds = MemoryKind::ALL.map(|kind| (kind.name(), kind));
                match (field.key, home) {
                    ("key", Home::State) | ("filename", Home::Artifact) => {
                        matcher.names.extend(self.scoped(item, home))
                    }
                    ("kind", Home::Event) => matcher.event_kinds.extend(self.choice(Some(item), &event_kinds)),
                    ("kind", Home::Memory) => matcher.memory_kinds.extend(self.choice(Some(item), &memory_kinds)),
                    ("author", Home::Event | Home::Memory) => matcher.authors.extend(self.glob(item)),
                    ("tool", Home::Event | Home::Memory) => matcher.tools.extend(self.glob(item)),
                    ("topic", _) => matcher.topics.extend(self.name(Some(item)).map(str::to_owned)),
                    (key, _) => {
                        self.problem(field.line, format!("`{key}` matches nothing whose home is {}", home.name()))
                    }
                }
            }
        }
        if field.is_some() && home == Home::State && fields.iter().all(|field| field.key == "topic") {
            self.problem(fields.line, "a state category needs `match.key`");
        }
        matcher
    }

    fn glob(&mut self, item: Field<'_>) -> Option<Glob> {
        let pattern = self.text(Some(item))?;
        if pattern.contains(['?', '[', '{', '\\', '^', '$', '|', ',']) {
            let advice = "a pattern's only wildcard is `*`, and alternatives go in a list such as [a, b]";
            self.problem(item.line, format!("{} is no pattern: {advice}", quote(pattern)));
        }
        Some(Glob(pattern.to_owned()))
    }

    fn scoped(&mut self, item: Field<'_>, home: Home) -> Option<(Scope, Glob)> {
        let Glob(pattern) = self.glob(item)?;
        let pattern = if home == Home::Artifact { pattern.to_lowercase() } else { pattern };
        let (scope, name) = Scope::of_key(&pattern);
        if name.is_empty() {
            self.problem(
                item.line,
                format!("{} names nothing; add `*` to match all under the prefix", quote(&pattern)),
            );
        } else if home == Home::Artifact && matches!(scope, Scope::Temp | Scope::App) {
            self.problem(item.line, "the only prefix that artifacts have is `user:`");
        } else if scope != Scope::of_key(&pattern.to_lowercase()).0 {
            self.problem(item.line, format!("the prefix of {} must be in lower case", quote(&pattern)));
        }
        Some((scope, Glob(name.to_owned())))
    }
}
