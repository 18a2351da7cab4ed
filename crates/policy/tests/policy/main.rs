mod placement;
mod reading;

const TRAVEL: &str = include_str!("../../../../examples/travel/policy.yaml");
