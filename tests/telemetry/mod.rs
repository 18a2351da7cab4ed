//! Spans, metrics and logs.

mod collector;
mod logs;
mod marker;
mod metrics;
mod spans;

use collector::{Collector, attribute};
use nix::sys::signal::Signal;

use crate::{
    governance::{ALL, Person},
    support::*,
};

pub const METRICS: (&str, &str) = ("CTXSTORE_METRICS_LISTEN", "127.0.0.1:0");

const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const SPAN_ID: &str = "b7ad6b7169203331";

/// As a caller sends it from within its own span.
fn traced<T>(message: T, sampled: bool) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    let header = format!("00-{TRACE_ID}-{SPAN_ID}-0{}", u8::from(sampled));
    request.metadata_mut().insert("traceparent", header.parse().unwrap());
    request
}

fn log_lines(process: &Process) -> Vec<serde_json::Value> {
    let output = process.output();
    // The last line may be half written.
    let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n') && !line.contains("is listening on"));
    lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

async fn scrape(process: &Process) -> String {
    let line = log_lines(process).into_iter().find(|line| line["message"] == "serving metrics").unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.get(line["url"].as_str().unwrap()).send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

/// The sum of the series of that name which have all of these values among their labels.
pub async fn metric(process: &Process, name: &str, values: &[&str]) -> f64 {
    let wanted = |series: &str| {
        series.split('{').next() == Some(name) && values.iter().all(|value| series.contains(&format!("=\"{value}\"")))
    };
    let text = scrape(process).await;
    let samples = text.lines().filter_map(|line| line.rsplit_once(' ')).filter(|(series, _)| wanted(series));
    samples.map(|(_, value)| value.parse::<f64>().unwrap()).sum()
}
