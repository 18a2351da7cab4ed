//! Calls an OpenAI-compatible embeddings endpoint.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{EmbedError, describe};
use crate::vectors::{Scale, cosine};

/// The most that common servers accept by default.
const BATCH: usize = 32;
const CONCURRENT_BATCHES: usize = 2;
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
const BATCH_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a batch waits for an endpoint's `Retry-After`.
const MAX_WAITS: usize = 2;

/// Where to get embeddings in place of the built-in model.
#[derive(Clone)]
pub struct Endpoint {
    /// The base URL, such as `https://api.openai.com/v1`. `/embeddings` is added unless it is there.
    pub url: String,
    pub model: String,
    /// Sent as a bearer token.
    pub api_key: Option<String>,
    /// Asks for shorter vectors, from models that can give them.
    pub dimensions: Option<u32>,
}

pub(super) struct Remote {
    client: reqwest::Client,
    url: reqwest::Url,
    endpoint: Endpoint,
    /// The size of the first answer's vectors, which every later one must have.
    dimensions: Option<usize>,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    input: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    dimensions: Option<u32>,
}

#[derive(Deserialize)]
struct Response {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    /// Servers built on protobuf leave out a zero.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// Questions and their answers, each pair on its own subject.
pub(super) const PROBES: [[&str; 2]; 8] = [
    ["What pet do I have?", "My dog is a beagle called Rex."],
    ["Where do I work?", "I am employed by a bank in Lisbon."],
    ["Which foods should be avoided?", "Peanuts give me an allergic reaction."],
    ["What instrument does she play?", "She has practised the cello since school."],
    ["When is the flight?", "The plane leaves on Friday at noon."],
    ["How is the service deployed?", "We release containers to a Kubernetes cluster."],
    ["What sport does he like?", "He never misses a football match."],
    ["What car was bought?", "They paid cash for a used Toyota."],
];
/// The built-in model's mean cosine between a probe question and its own answer, and the other answers.
const BUILT_IN_RELATED: f32 = 0.457;
const BUILT_IN_UNRELATED: f32 = 0.034;
/// The standard deviation of its cosines with the other answers.
const BUILT_IN_DEVIATION: f32 = 0.057;
/// Models are aligned this many deviations above their unrelated texts. More would cost the short paraphrases.
const CHANCE: f32 = 1.5;

impl Remote {
    pub async fn connect(endpoint: Endpoint) -> Result<(Self, Scale), EmbedError> {
        let mut url = reqwest::Url::parse(&endpoint.url).map_err(|error| failed(format!("its URL is bad: {error}")))?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/embeddings");
        url.set_path(&format!("{base}/embeddings"));
        let client = reqwest::Client::builder().connect_timeout(QUERY_TIMEOUT).build().map_err(unreachable)?;
        let mut remote = Self { client, url, endpoint, dimensions: None };
        let probes: Vec<String> = PROBES.as_flattened().iter().map(ToString::to_string).collect();
        let rows = remote.request(&probes, BATCH_TIMEOUT).await?;
        remote.dimensions = Some(rows[0].len());
        Ok((remote, scale(&rows)))
    }

    pub fn name(&self) -> String {
        format!("endpoint/{}/{}", self.endpoint.model, self.dimensions.unwrap_or_default())
    }

    pub async fn query(&self, text: String) -> Result<Vec<f32>, EmbedError> {
        Ok(self.request(&[text], QUERY_TIMEOUT).await?.swap_remove(0))
    }

    pub async fn documents(&self, passages: Vec<String>) -> Result<Vec<Vec<f32>>, EmbedError> {
        let requests: Vec<_> = passages.chunks(BATCH).map(|batch| self.batch(batch)).collect();
        stream::iter(requests).buffered(CONCURRENT_BATCHES).try_concat().await
    }

    async fn batch(&self, input: &[String]) -> Result<Vec<Vec<f32>>, EmbedError> {
        for _ in 0..MAX_WAITS {
            match self.request(input, BATCH_TIMEOUT).await {
                Err(EmbedError::Busy { retry_after: Some(wait), .. }) if wait <= BATCH_TIMEOUT => {
                    tokio::time::sleep(wait).await;
                }
                done => return done,
            }
        }
        self.request(input, BATCH_TIMEOUT).await
    }

    /// Gives one vector for each input. A response's body never enters an error, since it may quote the input.
    async fn request(&self, input: &[String], timeout: Duration) -> Result<Vec<Vec<f32>>, EmbedError> {
        let body = Request { model: &self.endpoint.model, input, dimensions: self.endpoint.dimensions };
        let mut request = self.client.post(self.url.clone()).timeout(timeout).json(&body);
        if let Some(key) = &self.endpoint.api_key {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(unreachable)?;
        if let status @ (429 | 503) = response.status().as_u16() {
            let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
            return Err(EmbedError::Busy { status, retry_after: seconds.map(Duration::from_secs) });
        }
        if !response.status().is_success() {
            return Err(failed(format!("it answered {}", response.status())));
        }
        let body = response.bytes().await.map_err(unreachable)?;
        let Response { mut data } =
            serde_json::from_slice(&body).map_err(|_| failed("its answer is not a list of embeddings"))?;
        data.sort_by_key(|item| item.index);
        if !data.iter().map(|item| item.index).eq(0..input.len()) {
            return Err(failed("it did not give one embedding for each input"));
        }
        let dimensions = self.dimensions.unwrap_or(data[0].embedding.len()).max(1);
        if let Some(odd) = data.iter().find(|item| item.embedding.len() != dimensions) {
            return Err(failed(format!("it gave {} dimensions in place of {dimensions}", odd.embedding.len())));
        }
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}

/// Models differ widely: unrelated texts have a cosine near 0 in some and above 0.7 in others.
pub(super) fn scale(probes: &[Vec<f32>]) -> Scale {
    let (mut own, mut others) = (Vec::new(), Vec::new());
    for (i, question) in probes.iter().step_by(2).enumerate() {
        for (j, answer) in probes.iter().skip(1).step_by(2).enumerate() {
            if i == j { &mut own } else { &mut others }.push(cosine(question, answer));
        }
    }
    let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len() as f32;
    let (related, unrelated) = (mean(&own), mean(&others));
    // A model that cannot tell the probes apart, perhaps for their language, gives nothing to measure by.
    if related - unrelated < 0.02 {
        return Scale::BUILT_IN;
    }
    let gain = (BUILT_IN_RELATED - BUILT_IN_UNRELATED) / (related - unrelated);
    // The floor must clear what unrelated texts reach by chance, and some models scatter them twice as widely.
    let deviation = mean(&others.iter().map(|cosine| (cosine - unrelated).powi(2)).collect::<Vec<_>>()).sqrt();
    let by_chance = unrelated + CHANCE * deviation;
    Scale { gain, offset: BUILT_IN_UNRELATED + CHANCE * BUILT_IN_DEVIATION - gain * by_chance }
}

fn failed(cause: impl Into<String>) -> EmbedError {
    EmbedError::Endpoint(cause.into())
}

fn unreachable(error: reqwest::Error) -> EmbedError {
    failed(describe(error))
}
