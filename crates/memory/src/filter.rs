//! The conditions that search, listing and forgetting share.

use std::{cmp::Ordering, collections::HashSet};

use ctxstore_json::{Json, Limits, value::to_tree};
use ctxstore_platform::{Error, Result, check};
use ctxstore_proto::memory::{self as pb, metadata_condition::Operator};

use crate::{
    memory::{Kind, Memory, Time},
    screen,
};

const MAX_ITEMS: usize = 1000;

#[derive(Default)]
pub struct Filter {
    pub sessions: HashSet<String>,
    pub categories: HashSet<String>,
    pub kinds: Vec<i32>,
    authors: HashSet<String>,
    from: Option<Time>,
    before: Option<Time>,
    metadata: Vec<(String, Operator, Json<'static>)>,
    /// It has a condition.
    pub narrows: bool,
}

impl Filter {
    pub fn new(filter: Option<&pb::Filter>) -> Result<Self> {
        filter.map_or_else(|| Ok(Self::default()), Self::read).map_err(screen::within("filter"))
    }

    pub fn of_kind(kind: Kind) -> Self {
        Self { kinds: vec![kind as i32], narrows: true, ..Self::default() }
    }

    fn read(filter: &pb::Filter) -> Result<Self> {
        let bounded =
            |field, count| if count > MAX_ITEMS { Err(Error::too_large(field, "1,000 items")) } else { Ok(()) };
        let names = |field, list: &[String]| -> Result<HashSet<String>> {
            bounded(field, list.len())?;
            list.iter().map(|name| check::name(field, name, check::MAX_ID_BYTES).map(Into::into)).collect()
        };
        bounded("kinds", filter.kinds.len())?;
        bounded("metadata", filter.metadata.len())?;
        if filter.kinds.iter().any(|&kind| pb::Kind::try_from(kind).unwrap_or_default() == pb::Kind::Unspecified) {
            return Err(Error::invalid("kinds", "must be KIND_TURN, KIND_FACT or KIND_PROCEDURE"));
        }
        let mut limits = Limits { nodes: 100_000, ..Limits::default() };
        let condition = |condition: &pb::MetadataCondition| {
            let operator = Operator::try_from(condition.operator)
                .map_err(|_| Error::invalid("metadata.operator", "is not one that this server knows"))?;
            let value = match &condition.value {
                _ if operator == Operator::Exists => Json::Null,
                Some(value) => to_tree(value, &mut limits).map_err(|e| Error::invalid("metadata.value", e))?,
                None => return Err(Error::invalid("metadata.value", "is required")),
            };
            Ok((condition.key.clone(), operator, value.into_owned()))
        };
        Ok(Self {
            sessions: names("sessions", &filter.sessions)?,
            categories: names("categories", &filter.categories)?,
            kinds: filter.kinds.clone(),
            authors: names("authors", &filter.authors)?,
            from: screen::time("from_time", filter.from_time)?,
            before: screen::time("before_time", filter.before_time)?,
            metadata: filter.metadata.iter().map(condition).collect::<Result<_>>()?,
            narrows: *filter != pb::Filter::default(),
        })
    }

    pub fn accepts(&self, memory: &Memory) -> bool {
        let listed = |names: &HashSet<String>, name| names.is_empty() || names.contains(name);
        (self.kinds.is_empty() || self.kinds.contains(&(memory.kind as i32)))
            && self.from.is_none_or(|from| from <= memory.time)
            && self.before.is_none_or(|before| memory.time < before)
            && listed(&self.categories, &memory.category)
            && listed(&self.authors, &memory.author)
            && (self.sessions.is_empty() || memory.sources.iter().any(|s| self.sessions.contains(&s.session)))
            && self.metadata.iter().all(|(key, operator, value)| match memory.metadata.get(key) {
                Some(held) => holds(&held.json(), *operator, value),
                None => *operator == Operator::NotEqual,
            })
    }
}

fn holds(held: &Json<'_>, operator: Operator, value: &Json<'_>) -> bool {
    let equal = |held: &Json<'_>| order(held, value).map_or_else(|| held == value, Ordering::is_eq);
    match operator {
        Operator::Unspecified => equal(held),
        Operator::NotEqual => !equal(held),
        Operator::Less => order(held, value).is_some_and(Ordering::is_lt),
        Operator::AtMost => order(held, value).is_some_and(Ordering::is_le),
        Operator::Greater => order(held, value).is_some_and(Ordering::is_gt),
        Operator::AtLeast => order(held, value).is_some_and(Ordering::is_ge),
        Operator::Exists => true,
        Operator::Contains => held.as_array().is_some_and(|items| items.iter().any(equal)),
    }
}

fn order(a: &Json<'_>, b: &Json<'_>) -> Option<Ordering> {
    match (a, b) {
        (Json::String(a), Json::String(b)) => Some(a.decode().cmp(&b.decode())),
        // As doubles, integers beyond 2^53 would be equal to their neighbours.
        (Json::Number(x), Json::Number(y)) => match (x.parse::<i128>(), y.parse::<i128>()) {
            (Ok(x), Ok(y)) => Some(x.cmp(&y)),
            _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    fn json(text: &str) -> Json<'_> {
        Json::parse(text).unwrap()
    }

    #[test]
    fn integers_compare_exactly_and_texts_by_code_point() {
        assert!(holds(&json("9007199254740993"), Operator::Greater, &json("9007199254740992")));
        assert!(holds(&json("1e1"), Operator::Unspecified, &json("10")));
        assert!(holds(&json(r#""\uffff""#), Operator::Less, &json(r#""\ud83d\ude00""#)));
    }

    #[test]
    fn fuzz_the_operators_agree_with_each_other() {
        let pieces =
            ["0", "1", "9", "-", ".", "e", "99999999999999999999", "\"", "\"a\"", r"\ud800", "[", "]", ",", "null"];
        let (mut rng, mut compared) = (StdRng::seed_from_u64(1), 0);
        for () in ctxstore_fuzz::rounds(50_000) {
            let mut text =
                || (0..rng.random_range(1..4)).map(|_| *pieces.choose(&mut rng).unwrap()).collect::<String>();
            let (a, b) = (text(), text());
            let (Ok(a), Ok(b)) = (Json::parse(&a), Json::parse(&b)) else { continue };
            let [less, equal, greater] =
                [Operator::Less, Operator::Unspecified, Operator::Greater].map(|is| holds(&a, is, &b));
            assert!(u8::from(less) + u8::from(equal) + u8::from(greater) <= 1, "{a:?} {b:?}");
            assert_eq!((holds(&b, Operator::Greater, &a), holds(&a, Operator::NotEqual, &b)), (less, !equal));
            assert!(holds(&a, Operator::Unspecified, &a) && (!less || holds(&a, Operator::AtMost, &b)));
            assert_eq!(holds(&vec![a].into(), Operator::Contains, &b), equal);
            compared += 1;
        }
        assert!(compared > 1000, "{compared}");
    }
}
