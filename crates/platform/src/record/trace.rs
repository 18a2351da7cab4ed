//! A call's place in a distributed trace, after W3C Trace Context.

use std::num::{NonZeroU64, NonZeroU128};

tokio::task_local!(static CURRENT: Trace);

#[derive(Debug, Clone, Copy, Default)]
pub struct Trace {
    pub trace_id: u128,
    pub span_id: u64,
    /// The span that made the call, or that queued the job.
    pub parent: Option<Parent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parent {
    pub trace_id: u128,
    pub span_id: u64,
    pub sampled: bool,
}

impl Trace {
    /// A call continues its caller's trace. A job may run hours after its cause, so it starts a trace of its own.
    pub(crate) fn start(traceparent: &str, is_job: bool) -> Self {
        let parent = Parent::parse(traceparent);
        let continued = parent.filter(|_| !is_job).map(|parent| parent.trace_id);
        let trace_id = continued.unwrap_or_else(|| rand::random::<NonZeroU128>().get());
        Self { trace_id, span_id: rand::random::<NonZeroU64>().get(), parent }
    }

    /// That of the call or job which the current task is working on, for log lines.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|trace| *trace).ok()
    }

    pub(crate) fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub(crate) fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(self, work)
    }

    /// The `traceparent` that makes this span the parent of another.
    pub(crate) fn header(&self, sampled: bool) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, u8::from(sampled))
    }
}

impl Parent {
    fn parse(header: &str) -> Option<Self> {
        let mut fields = header.split('-');
        let mut number = |digits: usize| {
            let is_hex = |field: &&str| field.len() == digits && field.bytes().all(|byte| byte.is_ascii_hexdigit());
            u128::from_str_radix(fields.next().filter(is_hex)?, 16).ok()
        };
        let (version, trace_id, span_id, flags) = (number(2)?, number(32)?, number(16)? as u64, number(2)?);
        // Later versions may add fields.
        let valid = version != 0xff && trace_id != 0 && span_id != 0 && (version > 0 || fields.next().is_none());
        valid.then_some(Self { trace_id, span_id, sampled: flags & 1 == 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_continues_the_trace_and_a_job_only_remembers_it() {
        for sampled in [true, false] {
            let cause = Trace::start("", false);
            let parent = Some(Parent { trace_id: cause.trace_id, span_id: cause.span_id, sampled });
            let [call, job] = [false, true].map(|is_job| Trace::start(&cause.header(sampled), is_job));
            assert_eq!((call.parent, job.parent), (parent, parent));
            assert!(call.trace_id == cause.trace_id && job.trace_id != cause.trace_id);
        }
    }

    #[test]
    fn a_malformed_header_is_ignored() {
        let (trace, span) = ("1".repeat(32), "2".repeat(16));
        assert!(Parent::parse(&format!("01-{trace}-{span}-01-more")).is_some());
        for header in [
            format!("00-{trace}-{span}"),
            format!("00-{trace}-{span}-01-more"),
            format!("ff-{trace}-{span}-01"),
            format!("00-{}-{span}-01", "0".repeat(32)),
            format!("00-{trace}-{}-01", "0".repeat(16)),
            format!("00-+{}-{span}-01", &trace[1..]),
        ] {
            assert_eq!(Parent::parse(&header), None, "{header}");
        }
    }
}
