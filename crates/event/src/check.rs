//! Refuses ADK JSON that some reader could not be given later.

use ctxstore_json::{Json, Object};

use crate::{
    Dialect, Error, binary,
    fields::Fields,
    schema::{self, Field, Shape},
    time::{self, Mark},
};

pub fn event(json: &Json<'_>, dialect: Dialect) -> Result<(), Error> {
    value(json, &schema::EVENT, dialect)?;
    // Python reads this shorthand in place of the delta, and would then see changes that the store never made.
    if dialect == Dialect::Python && json.present("state").is_some() {
        return Err(Error::new("state", "is a shorthand of ADK's constructor: write actions.state_delta"));
    }
    Ok(())
}

pub fn value(json: &Json<'_>, shape: &Shape, dialect: Dialect) -> Result<(), Error> {
    if !shape.fits(json) || (matches!(shape, Shape::Bytes) && binary::decode(json).is_none()) {
        return Err(Error::new("", format_args!("must be {}", shape.describe())));
    }
    match (shape, json) {
        (Shape::Id, Json::String(text)) => match text.decode_exact() {
            Some(text) => id(&text),
            None => Err(Error::new("", "must not have a lone surrogate")),
        },
        (Shape::Time(_), _) => instant(json, dialect),
        (Shape::Seconds, _) => instant(json, Dialect::Python),
        (Shape::List(shape), Json::Array(items)) => items.iter().enumerate().try_for_each(|(index, item)| {
            value(item, shape, dialect).map_err(|error| error.within(&format!("[{index}]")))
        }),
        (Shape::Map(shape), Json::Object(map)) => {
            map.iter().try_for_each(|(_, item)| value(item, shape, dialect).map_err(|error| error.within("[*]")))
        }
        (Shape::Record(fields) | Shape::SnakeRecord(fields), Json::Object(object)) => record(object, fields, dialect),
        _ => Ok(()),
    }
}

pub fn id(text: &str) -> Result<(), Error> {
    if text.contains('\0') { Err(Error::new("", "must not contain NUL")) } else { Ok(()) }
}

fn instant(json: &Json<'_>, dialect: Dialect) -> Result<(), Error> {
    if time::seconds(json, dialect, Mark::Instant).is_some_and(time::in_range) {
        return Ok(());
    }
    let unit = if dialect == Dialect::TypeScript { "milliseconds" } else { "seconds" };
    Err(Error::new("", format_args!("must be {unit} since 1970, before the year 10000")))
}

fn record(object: &Object<'_>, fields: &[Field], dialect: Dialect) -> Result<(), Error> {
    let mut seen = 0_u128;
    for (key, member) in object.iter() {
        let Some(index) = schema::find(fields, key) else { continue };
        // Readers would disagree on which of the two counts, and the other would escape the removal of temp: keys.
        if seen & (1 << index) != 0 {
            return Err(Error::new(&key.decode(), "is given in both snake_case and camelCase"));
        }
        seen |= 1 << index;
        if !member.is_null() {
            value(member, &fields[index].1, dialect).map_err(|error| error.within(&key.decode()))?;
        }
    }
    Ok(())
}
