//! Aligned columns.

use std::io::{self, BufWriter, Write};

use unicode_width::UnicodeWidthStr;

/// Longer cells are cut; `--json` has them whole.
const MAX_CELL_CHARS: usize = 200;

pub struct Table<const N: usize>(Vec<[String; N]>);

impl<const N: usize> Table<N> {
    pub fn new(headings: [&str; N]) -> Self {
        Self(vec![headings.map(String::from)])
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.0.push(cells.map(|mut cell| {
            if let Some((end, _)) = cell.char_indices().nth(MAX_CELL_CHARS) {
                cell.replace_range(end.., "…");
            }
            if cell.is_empty() { "-".into() } else { super::inert(&cell).into() }
        }));
    }

    pub fn print(self) -> io::Result<()> {
        let widths: [_; N] = std::array::from_fn(|at| self.0.iter().map(|row| row[at].width()).max().unwrap_or(0));
        let mut out = BufWriter::new(io::stdout().lock());
        for row in &self.0 {
            for (cell, width) in row[..N - 1].iter().zip(widths) {
                write!(out, "{cell}{:1$}", "", width + 2 - cell.width())?;
            }
            writeln!(out, "{}", row[N - 1])?;
        }
        out.flush()
    }
}
