//! An OpenAI-compatible chat endpoint, for summaries and fact extraction.

use std::time::Duration;

use reqwest::{Response, StatusCode, header::RETRY_AFTER};
use serde::Deserialize;
use serde_json::json;

use crate::{Error, Result, Settings};

const MAX_REPLY_BYTES: usize = 4 << 20;
/// How often, and for how long each time, an endpoint's `Retry-After` is waited for.
const MAX_WAITS: usize = 2;
const MAX_WAIT_SECONDS: u64 = 60;

pub struct Chat {
    http: reqwest::Client,
    url: String,
    model: String,
    key: Option<String>,
}

pub struct Prompt<'a> {
    /// `None` uses the deployment's model.
    pub model: Option<&'a str>,
    pub instructions: &'a str,
    /// Redact it first: it leaves the deployment.
    pub input: &'a str,
    /// Asks for a reply that fits this JSON schema. Check it all the same.
    pub schema: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Reply {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

impl Chat {
    pub(crate) fn read(settings: &mut Settings) -> Option<Self> {
        let mut url: url::Url = settings.optional("CTXSTORE_CHAT_URL")?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let model = settings.required("CTXSTORE_CHAT_MODEL", "name the model that CTXSTORE_CHAT_URL should run")?;
        let timeout = settings.duration("CTXSTORE_CHAT_TIMEOUT", Duration::from_secs(120));
        let http = reqwest::Client::builder().timeout(timeout).redirect(reqwest::redirect::Policy::none()).build();
        let http = http.map_err(|e| settings.problem("CTXSTORE_CHAT_URL", e)).ok()?;
        Some(Self { http, url: url.into(), model, key: settings.optional("CTXSTORE_CHAT_API_KEY") })
    }

    /// The model's whole answer. Errors never quote the endpoint's reply, which may echo the prompt.
    pub async fn complete(&self, prompt: Prompt<'_>) -> Result<String> {
        let mut body = json!({
            "model": prompt.model.unwrap_or(&self.model),
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.input}],
        });
        if let Some(schema) = prompt.schema {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        }
        let unusable = |why| Error::unavailable("MODEL_REPLY_UNUSABLE", why);
        let response = self.send(&body).await.map_err(failed)?;
        // Too long a prompt, or a filtered one. The endpoint is there, and may take the next.
        if matches!(response.status().as_u16(), 400 | 413 | 422) {
            let cause = format!("the endpoint refused the prompt with {}", response.status());
            return Err(Error::unavailable("MODEL_REPLY_UNUSABLE", cause));
        }
        let mut response = response.error_for_status().map_err(failed)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(unusable("the reply is over 4 MiB"));
            }
        }
        let reply: Reply = serde_json::from_slice(&bytes).map_err(|_| unusable("the reply is no chat completion"))?;
        let choice = reply.choices.into_iter().next().ok_or_else(|| unusable("the reply has no choices"))?;
        if matches!(choice.finish_reason.as_deref(), Some("length" | "content_filter" | "abort" | "error")) {
            return Err(unusable("the reply was cut short"));
        }
        let answer = choice.message.content.as_deref().map(without_reasoning).filter(|text| !text.trim().is_empty());
        answer.map(Into::into).ok_or_else(|| unusable("the reply is empty"))
    }

    async fn send(&self, body: &serde_json::Value) -> reqwest::Result<Response> {
        let mut waits = 0;
        loop {
            let mut request = self.http.post(&self.url).json(body);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key);
            }
            let response = request.send().await?;
            let busy = matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            match response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok()) {
                Some(seconds @ ..=MAX_WAIT_SECONDS) if busy && waits < MAX_WAITS => {
                    tokio::time::sleep(Duration::from_secs(seconds)).await;
                }
                _ => return Ok(response),
            }
            waits += 1;
        }
    }
}

fn failed(error: reqwest::Error) -> Error {
    Error::unavailable("MODEL_UNAVAILABLE", format_args!("{:#}", anyhow::Error::from(error.without_url())))
}

/// A server with no reasoning parser leaves a model's thoughts before its answer. Some templates open the tag themselves.
fn without_reasoning(text: &str) -> &str {
    if text.trim_start().starts_with("<think>") {
        return text.split_once("</think>").map_or("", |(_, answer)| answer.trim_start());
    }
    match text.split_once("</think>\n") {
        Some((thoughts, answer)) if !thoughts.contains("<think>") => answer.trim_start(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::{BodyExt, Full};
    use hyper::{body::Incoming, server::conn::http2, service::service_fn};
    use hyper_util::rt::{TokioExecutor, TokioIo};

    use super::*;

    /// Asks an endpoint that answers with these statuses in turn.
    async fn ask(statuses: &[u16], content: Option<&str>, finish: &str) -> Result<String, String> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let reply = json!({"choices": [{"message": {"content": content}, "finish_reason": finish}]}).to_string();
        let statuses = parking_lot::Mutex::new(statuses.to_vec());
        let service = service_fn(move |request: http::Request<Incoming>| {
            let head = http::Response::builder().status(statuses.lock().remove(0)).header(RETRY_AFTER, "0");
            let response = head.body(Full::new(bytes::Bytes::from(reply.clone()))).unwrap();
            async move { request.into_body().collect().await.map(|_| response) }
        });
        tokio::spawn(async move {
            let socket = TokioIo::new(listener.accept().await.unwrap().0);
            http2::Builder::new(TokioExecutor::new()).serve_connection(socket, service).await
        });
        let http = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
        let chat = Chat { http, url, model: "m".into(), key: None };
        chat.complete(Prompt { model: None, instructions: "", input: "", schema: None }).await.map_err(|e| e.reason())
    }

    #[tokio::test]
    async fn a_busy_endpoint_is_waited_for_and_a_refused_prompt_is_no_outage() {
        assert_eq!(ask(&[429, 503, 200], Some("hi"), "stop").await.unwrap(), "hi");
        assert_eq!(ask(&[429, 429, 429, 200], Some("hi"), "stop").await.unwrap_err(), "MODEL_UNAVAILABLE");
        assert_eq!(ask(&[400], None, "stop").await.unwrap_err(), "MODEL_REPLY_UNUSABLE");
    }

    #[tokio::test]
    async fn only_a_whole_answer_is_taken_and_without_the_thoughts() {
        for text in ["<think>{a}</think>hi", "so {a}\n</think>\n\nhi"] {
            assert_eq!(ask(&[200], Some(text), "stop").await.unwrap(), "hi");
        }
        for text in [r#"{"text": "Ends with </think>"}"#, "Uses <think> and </think>\nin prompts"] {
            assert_eq!(ask(&[200], Some(text), "stop").await.unwrap(), text);
        }
        for (text, finish) in [(Some("<think>so"), "stop"), (None, "stop"), (Some("h"), "abort")] {
            assert_eq!(ask(&[200], text, finish).await.unwrap_err(), "MODEL_REPLY_UNUSABLE");
        }
    }
}
