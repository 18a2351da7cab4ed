//! An OpenAI-compatible chat endpoint, for summaries and fact extraction.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::{Error, Result, Settings};

const MAX_REPLY_BYTES: usize = 4 << 20;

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
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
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
        let mut request = self.http.post(&self.url).json(&body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }

        let failed = |error: reqwest::Error| Error::unavailable("MODEL_UNAVAILABLE", error.without_url());
        let unusable = |why| Error::unavailable("MODEL_REPLY_UNUSABLE", why);
        let mut response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(unusable("the reply is over 4 MiB"));
            }
        }
        let reply: Reply = serde_json::from_slice(&bytes).map_err(|_| unusable("the reply is no chat completion"))?;
        let choice = reply.choices.into_iter().next().ok_or_else(|| unusable("the reply has no choices"))?;
        if matches!(choice.finish_reason.as_deref(), Some("length" | "content_filter")) {
            return Err(unusable("the reply was cut short"));
        }
        choice.message.content.filter(|text| !text.trim().is_empty()).ok_or_else(|| unusable("the reply is empty"))
    }
}
