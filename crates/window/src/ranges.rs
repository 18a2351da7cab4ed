//! A set of sequence numbers, kept as runs.

#[derive(Clone, PartialEq, prost::Message)]
pub struct Ranges {
    /// Each run's first and last number, ascending.
    #[prost(int64, repeated, tag = "1")]
    firsts: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    lasts: Vec<i64>,
}

impl Ranges {
    /// `sequence` must be above all that it holds.
    pub fn push(&mut self, sequence: i64) {
        self.push_run(sequence, sequence);
    }

    /// Adds nothing if `last` is below `first`.
    pub fn push_run(&mut self, first: i64, last: i64) {
        match self.lasts.last_mut() {
            _ if last < first => {}
            Some(end) if *end + 1 == first => *end = last,
            _ => {
                self.firsts.push(first);
                self.lasts.push(last);
            }
        }
    }

    pub fn run(first: i64, last: i64) -> Self {
        let mut ranges = Self::default();
        ranges.push_run(first, last);
        ranges
    }

    pub fn bounds(&self) -> (&[i64], &[i64]) {
        (&self.firsts, &self.lasts)
    }

    fn runs(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> {
        self.firsts.iter().copied().zip(self.lasts.iter().copied())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.runs().flat_map(|(first, last)| first..=last)
    }

    pub fn count(&self) -> i64 {
        self.runs().map(|(first, last)| last - first + 1).sum()
    }

    pub fn contains(&self, sequence: i64) -> bool {
        self.firsts.get(self.lasts.partition_point(|last| *last < sequence)).is_some_and(|first| *first <= sequence)
    }

    pub fn without(&self, low: i64, high: i64) -> Self {
        if high < low {
            return self.clone();
        }
        let mut rest = Self::default();
        for (first, last) in self.runs() {
            rest.push_run(first, last.min(low - 1));
            rest.push_run(first.max(high + 1), last);
        }
        rest
    }

    /// Splits it into parts of at most `size` numbers.
    pub fn chunks(&self, size: i64) -> Vec<Self> {
        let (mut parts, mut room) = (Vec::new(), 0);
        for (mut first, last) in self.runs() {
            while first <= last {
                if room == 0 {
                    parts.push(Self::default());
                    room = size;
                }
                let count = room.min(last - first + 1);
                parts.last_mut().expect("one was pushed").push_run(first, first + count - 1);
                (first, room) = (first + count, room - count);
            }
        }
        parts
    }

    pub fn up_to(&self, last: i64) -> Self {
        self.without(last + 1, i64::MAX - 1)
    }
}

/// From ascending numbers.
impl FromIterator<i64> for Ranges {
    fn from_iter<I: IntoIterator<Item = i64>>(sequences: I) -> Self {
        let mut ranges = Self::default();
        sequences.into_iter().for_each(|sequence| ranges.push(sequence));
        ranges
    }
}
