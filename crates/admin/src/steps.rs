//! Steps of a run that only the client sees.

use std::time::{Duration, SystemTime};

use ctxstore_platform::{Call, Error, Result, check, record::Step};
use ctxstore_policy::{AppPolicy, Item};
use ctxstore_proto::admin::{ReportedStep, reported_step::Kind};

const MAX_STEPS: usize = 1000;
const MAX_DURATION: Duration = Duration::from_secs(365 * 86_400);

pub fn record(call: &Call, policy: &AppPolicy, reported: Vec<ReportedStep>) -> Result<()> {
    if reported.len() > MAX_STEPS {
        return Err(Error::too_large("steps", format_args!("{MAX_STEPS} steps")));
    }
    let steps = reported.into_iter().map(|step| read(policy, step)).collect::<Result<Vec<_>>>()?;
    call.step().number("steps", steps.len());
    steps.into_iter().for_each(|step| call.child(step));
    Ok(())
}

fn read(policy: &AppPolicy, reported: ReportedStep) -> Result<Step> {
    let kind = reported.kind();
    let mut step = Step::new(match kind {
        Kind::AgentStart => "agent.start",
        Kind::AgentEnd => "agent.end",
        Kind::TempStateWrite => "state.write",
        Kind::ToolRun => "tool.run",
        Kind::ModelCall => "model.call",
        Kind::Unspecified => return Err(Error::invalid("steps.kind", "is not one that this server knows")),
    });
    let name = |field, value| check::name(field, value, check::MAX_ID_BYTES);
    step.invocation = name("steps.invocation", &reported.invocation)?.into();
    step.agent = name("steps.agent", &reported.agent)?.into();
    step.parent_agent = name("steps.parent_agent", &reported.parent_agent)?.into();
    for key in &reported.names {
        step.name(name("steps.names", key)?);
        if kind == Kind::TempStateWrite {
            if !key.starts_with("temp:") {
                return Err(Error::invalid("steps.names", "must start with `temp:`; appends record the other keys"));
            }
            step.place(policy, &Item::State { key })?;
        }
    }
    if reported.failed {
        step.label("outcome", "failed");
    }

    let start = reported.start_time.map_or(Ok(SystemTime::now()), |time| check::time("steps.start_time", time))?;
    let duration = Duration::try_from(reported.duration.unwrap_or_default()).ok().filter(|&took| took <= MAX_DURATION);
    step.timing = Some((start, duration.ok_or(Error::invalid("steps.duration", "must be from zero to a year"))?));
    Ok(step)
}
