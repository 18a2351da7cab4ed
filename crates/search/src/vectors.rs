//! Vectors at one byte a dimension, and their stored form.

/// The meaning of one document: a vector for each of its passages.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Vectors {
    pub(crate) dimensions: usize,
    values: Vec<i8>,
}

impl Vectors {
    /// Quantizes a model's output. Rows whose length differs from the first one's are left out.
    pub fn from_floats(rows: &[impl AsRef<[f32]>]) -> Self {
        let dimensions = rows.first().map_or(0, |row| row.as_ref().len());
        let rows = rows.iter().map(AsRef::as_ref).filter(|row| row.len() == dimensions);
        Self { dimensions, values: rows.flat_map(quantize).collect() }
    }

    /// The stored form: the dimensions as four little-endian bytes, then one byte for each value.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = (self.dimensions as u32).to_le_bytes();
        header.into_iter().chain(self.values.iter().map(|value| value.cast_unsigned())).collect()
    }

    /// Reads what [`Self::to_bytes`] wrote, or gives `None`.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (header, values) = bytes.split_first_chunk()?;
        let dimensions = u32::from_le_bytes(*header) as usize;
        let whole = values.len().is_multiple_of(dimensions);
        whole.then(|| Self { dimensions, values: values.iter().map(|value| value.cast_signed()).collect() })
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[i8]> {
        self.values.chunks_exact(self.dimensions.max(1))
    }
}

/// The meaning of a query.
#[derive(Clone)]
pub struct QueryVector {
    pub(crate) values: Vec<i8>,
    /// A similarity is the product with a unit vector, times the gain, plus the offset.
    pub(crate) gain: f32,
    pub(crate) offset: f32,
    /// Whether the floor may go by it.
    pub(crate) trusted: bool,
}

impl QueryVector {
    /// Quantizes the output of a model whose cosines run like the built-in one's: near 0 for unrelated texts.
    pub fn from_floats(row: &[f32]) -> Self {
        Self::scaled(row, Scale::BUILT_IN)
    }

    pub(crate) fn scaled(row: &[f32], scale: Scale) -> Self {
        let values: Vec<i8> = quantize(row).collect();
        Self { gain: inverse_norm(&values) * scale.gain, offset: scale.offset, values, trusted: true }
    }

    /// For a query that the model reads poorly. It then only breaks ties, and words decide what is a hit.
    pub(crate) fn distrusted(self) -> Self {
        Self { gain: self.gain * 0.2, offset: self.offset * 0.2, trusted: false, ..self }
    }
}

/// Maps a model's cosines onto the built-in model's, for which the weights and the floor were chosen.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub gain: f32,
    pub offset: f32,
}

impl Scale {
    pub const BUILT_IN: Self = Self { gain: 1.0, offset: 0.0 };
}

/// Only the direction matters, so the largest value takes the whole range and no scale is stored.
fn quantize(row: &[f32]) -> impl Iterator<Item = i8> {
    let largest = row.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    row.iter().map(move |value| (value / largest * 127.0).round() as i8)
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).fold(0, i32::wrapping_add) as f32
}

pub(crate) fn inverse_norm(row: &[i8]) -> f32 {
    dot(row, row).max(1.0).sqrt().recip()
}

pub(crate) fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let (a, b): (Vec<i8>, Vec<i8>) = (quantize(a).collect(), quantize(b).collect());
    dot(&a, &b) * inverse_norm(&a) * inverse_norm(&b)
}
