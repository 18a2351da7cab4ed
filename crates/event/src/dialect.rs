use ctxstore_proto::common::Encoding;

use crate::Error;

/// How a stored event is written. The numbers are kept in the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Typed = 0,
    Python = 1,
    TypeScript = 2,
}

impl From<Encoding> for Dialect {
    fn from(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Unspecified => Self::Typed,
            Encoding::AdkPython => Self::Python,
            Encoding::AdkTypescript => Self::TypeScript,
        }
    }
}

impl From<Dialect> for i16 {
    fn from(dialect: Dialect) -> Self {
        dialect as i16
    }
}

impl TryFrom<i16> for Dialect {
    type Error = Error;

    fn try_from(number: i16) -> Result<Self, Error> {
        [Self::Typed, Self::Python, Self::TypeScript]
            .into_iter()
            .find(|dialect| i16::from(*dialect) == number)
            .ok_or_else(|| Error::new("dialect", "is not one that this release knows"))
    }
}
