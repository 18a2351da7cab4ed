//! Makes a window's summaries safe for ADK's prompt builders, which hide events by time.

use ctxstore_proto::common::Encoding;

use crate::{Cover, Plan};

/// Seconds between a summary's end and an event that must stay visible. It survives a conversion to milliseconds.
pub(crate) const MARGIN: f64 = 1e-4;

/// If the summaries must be given as a single one, its start and end time.
///
/// TypeScript applies only the last summary, and hides all that is not later than its end. Python hides what lies in
/// any range and drops a summary whose range lies in another's, but it brings back a hidden call by itself. What
/// Python wrote is left as it is, so that it builds the prompt that it would build from the full history.
pub fn merged_range(plan: &Plan, encoding: Encoding) -> Option<(f64, f64)> {
    let claims = || plan.summaries.iter().map(|cover| cover.claim);
    let start = claims().map(|claim| claim.start_time).reduce(f64::min)?;
    let end = claims().map(|claim| claim.end_time).reduce(f64::max)?;
    let shown = plan.events.iter().filter(|item| encoding == Encoding::AdkTypescript || !item.covered);
    let limit = shown.map(|item| item.time).fold(f64::MAX, f64::min) - MARGIN;

    let nested = |a: &Cover, b: &Cover| {
        a.sequence != b.sequence && a.claim.start_time <= b.claim.start_time && b.claim.end_time <= a.claim.end_time
    };
    let misread_by_python = |cover: &Cover| {
        let tangled = || plan.summaries.iter().any(|other| nested(cover, other) || nested(other, cover));
        (!cover.claim.python || cover.claim.end_sequence > 0) && (cover.claim.end_time > limit || tangled())
    };
    let merge = match encoding {
        Encoding::Unspecified => false,
        Encoding::AdkPython => plan.summaries.iter().any(misread_by_python),
        Encoding::AdkTypescript => plan.summaries.len() > 1 || end > limit,
    };
    merge.then_some((start.min(limit), end.min(limit)))
}
