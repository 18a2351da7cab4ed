//! Parameters that know their PostgreSQL type.
//!
//! With the types in hand a statement needs no prepare step: it takes one round trip and leaves nothing on the
//! connection, which is what a pooler in transaction mode requires.

use std::time::SystemTime;

use tokio_postgres::types::{ToSql, Type};
use uuid::Uuid;

pub trait Param: ToSql + Sync {
    fn pg_type(&self) -> Type;
}

pub trait Scalar {
    const ONE: Type;
    const MANY: Type;
}

macro_rules! scalars {
    ($($rust:ty => $one:ident, $many:ident;)*) => {$(
        impl Scalar for $rust {
            const ONE: Type = Type::$one;
            const MANY: Type = Type::$many;
        }
        impl Param for $rust {
            fn pg_type(&self) -> Type {
                Type::$one
            }
        }
    )*};
}

scalars! {
    bool => BOOL, BOOL_ARRAY;
    i16 => INT2, INT2_ARRAY;
    i32 => INT4, INT4_ARRAY;
    i64 => INT8, INT8_ARRAY;
    f64 => FLOAT8, FLOAT8_ARRAY;
    &str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    &[u8] => BYTEA, BYTEA_ARRAY;
    Vec<u8> => BYTEA, BYTEA_ARRAY;
    Uuid => UUID, UUID_ARRAY;
    SystemTime => TIMESTAMPTZ, TIMESTAMPTZ_ARRAY;
}

impl<T: Scalar> Scalar for Option<T> {
    const ONE: Type = T::ONE;
    const MANY: Type = T::MANY;
}

impl<T: Scalar + ToSql + Sync> Param for Option<T> {
    fn pg_type(&self) -> Type {
        T::ONE
    }
}

impl<T: Scalar + ToSql + Sync> Param for Vec<T> {
    fn pg_type(&self) -> Type {
        T::MANY
    }
}

impl<T: Scalar + ToSql + Sync> Param for &[T] {
    fn pg_type(&self) -> Type {
        T::MANY
    }
}
