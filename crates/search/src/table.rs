//! Every vector of one index, laid out for a scan.
//!
//! A large scan is bound by memory, so the high and low four bits of each value are kept apart. The high ones alone give
//! a cosine to about 0.01, and a large table reads the low ones only for the vectors that are close to the query.

use std::array;

use rten_simd::{Isa, SimdOp};

use crate::vectors::{QueryVector, Vectors, inverse_norm};

/// A table of up to this many vectors is read in full.
const EXACT_ROWS: usize = 4096;
const CLOSE: f32 = 0.4;
/// Rows are kept in blocks, so growing never copies the table or doubles its size.
const BLOCK_ROWS: usize = 256;
const FREE: u32 = u32::MAX;

const LANES: usize = 16;
const GROUP: usize = 4 * LANES;
/// Four bits of each of [`GROUP`] values, as numbers from -8 to 7. Lane `i` holds values `i`, `i + LANES` and so on.
type Packed = [i16; LANES];
/// The same dimensions of a query.
type Wide = [[i16; LANES]; 4];

#[derive(Clone, Copy)]
struct Row {
    slot: u32,
    inverse_norm: f32,
}

/// A value is `16 * high + low + 8`.
#[derive(Default)]
struct Block {
    high: Vec<Packed>,
    low: Vec<Packed>,
}

#[derive(Default)]
pub(crate) struct Table {
    dimensions: usize,
    blocks: Vec<Block>,
    rows: Vec<Row>,
    free: Vec<u32>,
}

impl Table {
    /// Adds a document's vectors and gives their rows, or `None` if they differ in size from those held.
    pub fn add(&mut self, slot: u32, vectors: &Vectors) -> Option<Box<[u32]>> {
        if self.rows.len() == self.free.len() {
            *self = Self { dimensions: vectors.dimensions, ..Self::default() };
        }
        let fits = vectors.dimensions == self.dimensions || vectors.rows().next().is_none();
        fits.then(|| vectors.rows().map(|values| self.add_row(slot, values)).collect())
    }

    fn add_row(&mut self, slot: u32, values: &[i8]) -> u32 {
        let at = self.free.pop().unwrap_or_else(|| self.grow());
        self.rows[at as usize] = Row { slot, inverse_norm: inverse_norm(values) };
        let (high, low) = self.halves(at);
        for ((high, low), group) in high.iter_mut().zip(low).zip(widen(values)) {
            *high = pack(&group, |value| value >> 4);
            *low = pack(&group, |value| (value & 15) - 8);
        }
        at
    }

    fn grow(&mut self) -> u32 {
        let (at, groups) = (self.rows.len(), self.groups());
        if at.is_multiple_of(BLOCK_ROWS) {
            // The first block starts small, since most scopes are.
            let half = || Vec::with_capacity(at.min(BLOCK_ROWS) * groups);
            self.blocks.push(Block { high: half(), low: half() });
        }
        let Block { high, low } = &mut self.blocks[at / BLOCK_ROWS];
        high.resize(high.len() + groups, Packed::default());
        low.resize(high.len(), Packed::default());
        self.rows.push(Row { slot: FREE, inverse_norm: 0.0 });
        at as u32
    }

    pub fn remove(&mut self, rows: &[u32]) {
        for &at in rows {
            self.rows[at as usize].slot = FREE;
            let (high, low) = self.halves(at);
            high.fill(Packed::default());
            low.fill(Packed::default());
            self.free.push(at);
        }
    }

    fn groups(&self) -> usize {
        self.dimensions.div_ceil(GROUP)
    }

    fn halves(&mut self, at: u32) -> (&mut [Packed], &mut [Packed]) {
        let start = at as usize % BLOCK_ROWS * self.groups();
        let range = start..start + self.groups();
        let block = &mut self.blocks[at as usize / BLOCK_ROWS];
        (&mut block.high[range.clone()], &mut block.low[range])
    }

    /// The similarity of each wanted slot's closest passage. It is NaN where there is no vector to compare.
    pub fn similarities(&self, query: Option<&QueryVector>, wanted: &[bool]) -> Vec<f32> {
        let mut best = vec![f32::NAN; wanted.len()];
        if let Some(query) = query.filter(|query| query.values.len() == self.dimensions) {
            Scan { table: self, query, wanted, best: &mut best }.dispatch();
        }
        best
    }

    pub fn bytes(&self) -> usize {
        let block = self.blocks.first().map_or(0, |block| 2 * block.high.capacity() * size_of::<Packed>());
        // Each row is also listed by its document.
        let rows = self.rows.capacity() * (size_of::<Row>() + size_of::<u32>());
        block * self.blocks.len() + rows + self.free.capacity() * size_of::<u32>()
    }
}

/// The last group is filled with zeros.
fn widen(values: &[i8]) -> impl Iterator<Item = Wide> {
    values.chunks(GROUP).map(|values| {
        let mut group = Wide::default();
        group.as_flattened_mut().iter_mut().zip(values).for_each(|(wide, value)| *wide = i16::from(*value));
        group
    })
}

fn pack(group: &Wide, half: impl Fn(i16) -> i16) -> Packed {
    array::from_fn(|lane| (0..4).fold(0, |packed, part| packed | (half(group[part][lane]) & 15) << (4 * part)))
}

/// `dispatch` compiles the scan once for each instruction set, and picks one when it runs.
struct Scan<'a> {
    table: &'a Table,
    query: &'a QueryVector,
    wanted: &'a [bool],
    best: &'a mut [f32],
}

impl SimdOp for Scan<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) {
        let Self { table, query, wanted, best } = self;
        let wide: Vec<Wide> = widen(&query.values).collect();
        let bias = 8.0 * query.values.iter().map(|value| f32::from(*value)).sum::<f32>();
        let refine_from = if table.rows.len() - table.free.len() <= EXACT_ROWS { f32::MIN } else { CLOSE };
        for (block, rows) in table.blocks.iter().zip(table.rows.chunks(BLOCK_ROWS)) {
            let halves = block.high.chunks_exact(wide.len()).zip(block.low.chunks_exact(wide.len()));
            for ((high, low), row) in halves.zip(rows) {
                let slot = row.slot as usize;
                if wanted.get(slot) != Some(&true) {
                    continue;
                }
                let gain = row.inverse_norm * query.gain;
                let mut similarity = (16.0 * dot(high, &wide) + bias) * gain + query.offset;
                if similarity >= refine_from {
                    similarity += dot(low, &wide) * gain;
                }
                best[slot] = best[slot].max(similarity);
            }
        }
    }
}

#[inline(always)]
fn dot(row: &[Packed], query: &[Wide]) -> f32 {
    let mut total = 0i32;
    // Eight groups of four products, each at most 8 * 127, fit in 16 bits.
    for (row, query) in row.chunks(8).zip(query.chunks(8)) {
        let mut sums = [0i16; LANES];
        for (packed, [a, b, c, d]) in row.iter().zip(query) {
            for lane in 0..LANES {
                let bits = packed[lane];
                sums[lane] += (bits << 12 >> 12) * a[lane]
                    + (bits << 8 >> 12) * b[lane]
                    + (bits << 4 >> 12) * c[lane]
                    + (bits >> 12) * d[lane];
            }
        }
        total += sums.into_iter().map(i32::from).sum::<i32>();
    }
    total as f32
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::vectors::cosine;

    fn worst_error(rows: &[Vec<f32>], query: &[f32]) -> f32 {
        let mut table = Table::default();
        for (slot, row) in rows.iter().enumerate() {
            table.add(slot as u32, &Vectors::from_floats(&[row])).unwrap();
        }
        let found = table.similarities(Some(&QueryVector::from_floats(query)), &vec![true; rows.len()]);
        found.iter().zip(rows).map(|(found, row)| (found - cosine(row, query)).abs()).max_by(f32::total_cmp).unwrap()
    }

    fn random_rows(count: usize, dimensions: usize) -> Vec<Vec<f32>> {
        let mut rng = StdRng::seed_from_u64(1);
        (0..count).map(|_| (0..dimensions).map(|_| rng.random_range(-1.0..1.0)).collect()).collect()
    }

    #[test]
    fn a_small_table_gives_exact_cosines_for_any_size_of_vector() {
        for dimensions in [1, 3, 64, 100, 384, 1536] {
            let mut rows = random_rows(300, dimensions);
            rows.extend([vec![1.0; dimensions], vec![-1.0; dimensions], vec![0.0; dimensions]]);
            assert!(worst_error(&rows, &rows[0]) < 1e-4);
            assert!(worst_error(&rows, &vec![-1.0; dimensions]) < 1e-4);
        }
    }

    #[test]
    fn a_large_table_gives_nearly_exact_cosines() {
        let rows = random_rows(EXACT_ROWS + 1, 128);
        assert!(worst_error(&rows, &rows[0]) < 0.035);
    }
}
