//! Vectors at one byte a dimension: their stored form, and the table that a search scans.

use simsimd::SpatialSimilarity;

/// The meaning of one document: a vector for each of its passages.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Vectors {
    dimensions: usize,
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

    fn rows(&self) -> impl Iterator<Item = &[i8]> {
        self.values.chunks_exact(self.dimensions.max(1))
    }
}

/// The meaning of a query.
#[derive(Clone)]
pub struct QueryVector {
    values: Vec<i8>,
    gain: f32,
    offset: f32,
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
    i8::dot(a, b).unwrap_or_default() as f32
}

fn inverse_norm(row: &[i8]) -> f32 {
    dot(row, row).max(1.0).sqrt().recip()
}

pub(crate) fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let (a, b): (Vec<i8>, Vec<i8>) = (quantize(a).collect(), quantize(b).collect());
    dot(&a, &b) * inverse_norm(&a) * inverse_norm(&b)
}

/// Rows are kept in blocks, so growing never copies the table or doubles its size.
const BLOCK_ROWS: usize = 256;
const FREE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Row {
    slot: u32,
    inverse_norm: f32,
}

/// Every vector of one index.
#[derive(Default)]
pub(crate) struct Table {
    dimensions: usize,
    blocks: Vec<Vec<i8>>,
    rows: Vec<Row>,
    free: Vec<u32>,
}

impl Table {
    /// Adds a document's vectors and gives their rows, or `None` if they differ in size from those held.
    pub fn add(&mut self, slot: u32, vectors: &Vectors) -> Option<Box<[u32]>> {
        if self.rows.len() == self.free.len() {
            *self = Self { dimensions: vectors.dimensions, ..Self::default() };
        }
        let fits = vectors.dimensions == self.dimensions || vectors.values.is_empty();
        fits.then(|| vectors.rows().map(|values| self.add_row(slot, values)).collect())
    }

    fn add_row(&mut self, slot: u32, values: &[i8]) -> u32 {
        let row = Row { slot, inverse_norm: inverse_norm(values) };
        if let Some(at) = self.free.pop() {
            self.rows[at as usize] = row;
            self.values_mut(at).copy_from_slice(values);
            return at;
        }
        let at = self.rows.len();
        if at.is_multiple_of(BLOCK_ROWS) {
            self.blocks.push(Vec::with_capacity(at.min(BLOCK_ROWS) * self.dimensions));
        }
        self.blocks[at / BLOCK_ROWS].extend_from_slice(values);
        self.rows.push(row);
        at as u32
    }

    pub fn remove(&mut self, rows: &[u32]) {
        for &at in rows {
            self.rows[at as usize].slot = FREE;
            self.values_mut(at).fill(0);
            self.free.push(at);
        }
    }

    fn values_mut(&mut self, at: u32) -> &mut [i8] {
        let at = at as usize;
        &mut self.blocks[at / BLOCK_ROWS][at % BLOCK_ROWS * self.dimensions..][..self.dimensions]
    }

    /// The similarity of each wanted slot's closest passage. It is NaN where there is no vector to compare.
    pub fn similarities(&self, query: Option<&QueryVector>, wanted: &[bool]) -> Vec<f32> {
        let mut best = vec![f32::NAN; wanted.len()];
        let Some(query) = query.filter(|query| query.values.len() == self.dimensions) else { return best };
        for (block, rows) in self.blocks.iter().zip(self.rows.chunks(BLOCK_ROWS)) {
            for (values, row) in block.chunks_exact(self.dimensions).zip(rows) {
                let slot = row.slot as usize;
                if wanted.get(slot) == Some(&true) {
                    let similarity = dot(&query.values, values) * row.inverse_norm * query.gain + query.offset;
                    best[slot] = best[slot].max(similarity);
                }
            }
        }
        best
    }

    pub fn bytes(&self) -> usize {
        let values = self.blocks.first().map_or(0, Vec::capacity) * self.blocks.len();
        values + self.rows.capacity() * (size_of::<Row>() + size_of::<u32>()) + self.free.capacity() * size_of::<u32>()
    }
}
