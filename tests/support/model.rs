//! A scripted OpenAI-compatible endpoint, for chat and embeddings.

use std::{
    convert::Infallible,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
};

use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Bytes, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

/// One chat request.
#[derive(Clone, Debug)]
pub struct Asked {
    pub model: String,
    pub instructions: String,
    pub input: String,
}

/// The model's text, or an HTTP status to fail with.
pub type Answer = Result<String, u16>;

type Script = Box<dyn FnMut(&Asked) -> Answer + Send>;

/// It serves until the test ends.
#[derive(Clone)]
pub struct Model {
    /// For `CTXSTORE_CHAT_URL` and `CTXSTORE_EMBEDDING_URL`.
    pub url: String,
    state: Arc<Mutex<State>>,
    held: watch::Sender<bool>,
}

struct State {
    script: Script,
    asked: Vec<Asked>,
    embedded: Vec<String>,
    dimensions: usize,
    /// Embedding requests with this in a text fail.
    refused: Option<String>,
    failures: usize,
}

impl Model {
    pub async fn start(script: impl FnMut(&Asked) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = State {
            script: Box::new(script),
            asked: Vec::new(),
            embedded: Vec::new(),
            dimensions: 256,
            refused: None,
            failures: 0,
        };
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let model = Self { url, state: Arc::new(Mutex::new(state)), held: watch::Sender::new(false) };
        let serving = model.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let model = serving.clone();
                let service = service_fn(move |request| model.clone().handle(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        model
    }

    /// Settings that make a store use it for chat.
    pub fn chat(&self) -> [(&str, &str); 2] {
        [("CTXSTORE_CHAT_URL", &self.url), ("CTXSTORE_CHAT_MODEL", "scripted")]
    }

    /// Settings that make a store use it for embeddings. Texts are close if they share words.
    pub fn embeddings(&self) -> [(&str, &str); 3] {
        [("CTXSTORE_EMBEDDINGS", "on"), ("CTXSTORE_EMBEDDING_URL", &self.url), ("CTXSTORE_EMBEDDING_MODEL", "scripted")]
    }

    pub fn script(&self, script: impl FnMut(&Asked) -> Answer + Send + 'static) {
        self.state.lock().unwrap().script = Box::new(script);
    }

    /// While it is held, chat requests are noted but not answered.
    pub fn hold(&self, held: bool) {
        self.held.send_replace(held);
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.state.lock().unwrap().asked.clone()
    }

    /// Waits until it has had so many chat requests.
    pub async fn until_asked(&self, count: usize) {
        super::eventually("the model is asked", || async { (self.asked().len() >= count).then_some(()) }).await
    }

    /// Every text that it has made a vector for.
    pub fn embedded(&self) -> Vec<String> {
        self.state.lock().unwrap().embedded.clone()
    }

    /// How many requests it has failed.
    #[allow(dead_code, reason = "only the fault tests use it")]
    pub fn failures(&self) -> usize {
        self.state.lock().unwrap().failures
    }

    pub fn set_dimensions(&self, dimensions: usize) {
        self.state.lock().unwrap().dimensions = dimensions;
    }

    /// Fails embedding requests that have `part` in a text; the empty text fails them all.
    pub fn refuse_to_embed(&self, part: Option<&str>) {
        self.state.lock().unwrap().refused = part.map(Into::into);
    }

    async fn handle(self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let path = request.uri().path().to_owned();
        let bytes = request.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        let reply = match (path.as_str(), serde_json::from_slice(&bytes)) {
            ("/v1/chat/completions", Ok(body)) => self.complete(&body).await,
            ("/v1/embeddings", Ok(body)) => self.embed(&body),
            _ => Err(400),
        };
        self.state.lock().unwrap().failures += usize::from(reply.is_err());
        let (status, body) = reply.map_or_else(|status| (status, json!({"error": "scripted"})), |body| (200, body));
        let response = Response::builder().status(status).header("content-type", "application/json");
        Ok(response.body(body.to_string().into()).unwrap())
    }

    async fn complete(&self, body: &Value) -> Result<Value, u16> {
        let text = |pointer| body.pointer(pointer).and_then(Value::as_str).unwrap().to_owned();
        let asked = Asked {
            model: text("/model"),
            instructions: text("/messages/0/content"),
            input: text("/messages/1/content"),
        };
        self.state.lock().unwrap().asked.push(asked.clone());
        self.held.subscribe().wait_for(|held| !held).await.unwrap();
        let content = (self.state.lock().unwrap().script)(&asked)?;
        Ok(json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]}))
    }

    fn embed(&self, body: &Value) -> Result<Value, u16> {
        let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
        let mut state = self.state.lock().unwrap();
        if state.refused.as_ref().is_some_and(|part| texts.iter().any(|text| text.contains(part))) {
            return Err(500);
        }
        let item = |(index, text): (_, &String)| json!({"index": index, "embedding": vector(text, state.dimensions)});
        let data: Vec<_> = texts.iter().enumerate().map(item).collect();
        state.embedded.extend(texts);
        Ok(json!({"data": data}))
    }
}

fn vector(text: &str, dimensions: usize) -> Vec<f32> {
    let mut vector = vec![0.001; dimensions];
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let mut hasher = DefaultHasher::new();
        word.hash(&mut hasher);
        vector[hasher.finish() as usize % dimensions] += 1.0;
    }
    vector
}
