use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;
use crate::{Document, Index, Query};

/// Answers each request's head and body with a status and a body. Gives its URL.
async fn serve(answer: impl Fn(&str, &[u8]) -> (u16, Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).await.unwrap();
            let (status, body) = answer(&head, &body);
            let fields = format!("connection: close\r\nretry-after: 0\r\ncontent-length: {}", body.len());
            let head = format!("HTTP/1.1 {status} X\r\n{fields}\r\n\r\n");
            let _ = stream.write_all(&[head.as_bytes(), &body].concat()).await;
        }
    });
    url
}

fn endpoint(url: &str) -> Endpoint {
    Endpoint { url: format!("{url}/v1/"), model: "test".into(), api_key: Some("key".into()), dimensions: None }
}

/// Answers in reverse order.
fn embeddings(body: &[u8], embed: impl Fn(&str) -> Vec<f32>) -> (u16, Vec<u8>) {
    let request: Value = serde_json::from_slice(body).unwrap();
    let inputs = request["input"].as_array().unwrap();
    assert!(inputs.len() <= 32);
    let item = |(index, text): (usize, &Value)| json!({"index": index, "embedding": embed(text.as_str().unwrap())});
    (200, json!({"data": inputs.iter().enumerate().rev().map(item).collect::<Vec<_>>()}).to_string().into())
}

async fn real_files() -> files::Files {
    files::fetch(&files::hub(), &files::cache_folder().unwrap()).await.unwrap()
}

#[tokio::test]
async fn an_endpoint_embeds_in_batches_and_in_order() {
    let vector = |text: &str| vec![text.len() as f32, 50.0];
    let url = serve(move |head, body| {
        assert!(head.starts_with("POST /v1/embeddings ") && head.contains("authorization: Bearer key"));
        embeddings(body, vector)
    });
    let embedder = Embedder::remote(endpoint(&url.await)).await.unwrap();
    let texts: Vec<String> = (0..100).map(|length| "x".repeat(length)).collect();
    let documents: Vec<Text> = texts.iter().map(|text| Text { author: "", text }).collect();
    let vectors = embedder.embed_documents(&documents).await.unwrap();
    assert!(vectors[0] == Vectors::default());
    assert!((1..100).all(|at| vectors[at] == Vectors::from_floats(&[vector(&texts[at])])));
}

#[tokio::test]
async fn documents_wait_for_a_busy_endpoint_and_queries_do_not() {
    let statuses = Mutex::new(vec![200, 429, 429, 503, 200]);
    let url = serve(move |_, body| (statuses.lock().remove(0), embeddings(body, |_| vec![1.0]).1)).await;
    let embedder = Embedder::remote(endpoint(&url)).await.unwrap();
    assert!(matches!(embedder.embed_query("tea").await, Err(EmbedError::Busy { status: 429, .. })));
    assert_eq!(embedder.embed_documents(&[Text { author: "", text: "tea" }]).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_change_of_size_is_refused_and_changes_the_id() {
    let size = Arc::new(Mutex::new(4));
    let served = size.clone();
    let url = serve(move |_, body| embeddings(body, |_| vec![1.0; *served.lock()])).await;
    let before = Embedder::remote(endpoint(&url)).await.unwrap();
    *size.lock() = 8;
    let error = before.embed_query("tea").await.err().unwrap();
    assert_eq!(error.to_string(), "the embeddings endpoint failed: it gave 8 dimensions in place of 4");
    assert_ne!(before.id(), Embedder::remote(endpoint(&url)).await.unwrap().id());
}

#[tokio::test]
async fn endpoint_errors_name_the_cause_and_hold_no_text() {
    for (status, answer, cause) in [
        (429, r#"{"error": "marker"}"#, "429"),
        (200, r#"{"data": "marker"}"#, "not a list of embeddings"),
        (200, r#"{"data": []}"#, "one embedding for each input"),
    ] {
        let url = serve(move |_, body| match String::from_utf8_lossy(body).contains("marker") {
            true => (status, answer.into()),
            false => embeddings(body, |_| vec![1.0]),
        });
        let embedder = Embedder::remote(endpoint(&url.await)).await.unwrap();
        let error = embedder.embed_query("marker").await.err().unwrap();
        assert!(error.to_string().contains(cause) && !format!("{error:?}").contains("marker"), "{error}");
    }
}

/// The endpoint serves the built-in model's vectors plus a large shared part, as many models' vectors have.
#[tokio::test]
async fn the_floor_holds_for_a_model_whose_cosines_are_all_high() {
    let (memories, queries) = (["I have a beagle called Rex", "I'm vegetarian"], ["dog", "quantum chromodynamics"]);
    let local = local::Local::start(real_files().await).await.unwrap();
    let mut known = std::collections::HashMap::new();
    for text in remote::PROBES.as_flattened().iter().chain(&memories).chain(&queries) {
        let mut row = local.query(text.to_string()).await.unwrap();
        row.extend([row.iter().map(|value| value * value).sum::<f32>().sqrt() / 8.0; 192]);
        known.insert(*text, row);
    }
    assert!(crate::vectors::cosine(&known[memories[0]], &known[queries[1]]) > 0.7);
    let url = serve(move |_, body| embeddings(body, |text| known[text].clone())).await;
    let embedder = Embedder::remote(endpoint(&url)).await.unwrap();
    let mut index = Index::new();
    for (key, text) in (0..).zip(memories) {
        index.upsert(&Document::fact(key, text), ());
        index.set_vectors(key, &embedder.embed_documents(&[Text { author: "", text }]).await.unwrap()[0]);
    }
    for (text, best) in queries.into_iter().zip([Some(0), None]) {
        let vector = embedder.embed_query(text).await.unwrap();
        let hits = index.search(&Query { vector: Some(&vector), ..Query::new(text, 10) }, |_, _| true);
        assert_eq!(hits.first().map(|hit| hit.key), best);
    }
}

#[tokio::test]
async fn the_built_in_model_fits_the_scale_that_endpoints_are_mapped_onto() {
    let local = local::Local::start(real_files().await).await.unwrap();
    let probes = remote::PROBES.as_flattened().iter().map(ToString::to_string).collect();
    let Scale { gain, offset } = remote::scale(&local.documents(probes).await.unwrap());
    assert!((gain - 1.0).abs() < 0.03 && offset.abs() < 0.015, "{gain} {offset}");
}

#[tokio::test]
async fn the_model_is_downloaded_once_and_again_if_damaged() {
    let (real, requests) = (real_files().await, Arc::new(Mutex::new(0)));
    let counted = requests.clone();
    let hub = serve(move |head, _| {
        *counted.lock() += 1;
        (200, if head.contains("vocab.txt") { real.vocabulary.clone() } else { real.network.clone() })
    });
    let (hub, folder) = (hub.await, tempfile::tempdir().unwrap());
    let fetch = || files::fetch(&hub, folder.path());
    tokio::try_join!(fetch(), fetch()).unwrap();
    *requests.lock() = 0;
    fetch().await.unwrap();
    assert_eq!(*requests.lock(), 0);

    std::fs::write(folder.path().join("vocab.txt"), "cut short").unwrap();
    assert!(matches!(Embedder::local(Some(folder.path())).await, Err(EmbedError::Checksum(_))));
    fetch().await.unwrap();
    assert_eq!(*requests.lock(), 1);
    Embedder::local(Some(folder.path())).await.unwrap();
}

#[tokio::test]
async fn a_bad_download_is_refused_and_leaves_nothing() {
    for (status, cause) in [(200, "SHA-256"), (404, "404")] {
        let (hub, folder) = (serve(move |_, _| (status, "<html>".into())).await, tempfile::tempdir().unwrap());
        let error = files::fetch(&hub, folder.path()).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
        let error = Embedder::local(Some(folder.path())).await.err().unwrap().to_string();
        assert!(error.contains("model_quantized.onnx"), "{error}");
    }
}

#[tokio::test]
async fn a_hub_that_hangs_up_gives_an_error_that_names_the_file() {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), tempfile::tempdir().unwrap());
    let hub = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { drop(listener.accept().await) });
    let error = files::fetch(&hub, folder.path()).await.err().unwrap().to_string();
    assert!(error.starts_with("cannot download onnx/model_quantized.onnx"), "{error}");
}

/// The expected ids come from Hugging Face's `tokenizers` with the model's own tokenizer.json.
#[tokio::test]
async fn tokens_match_the_models_own_tokenizer() {
    let tokenizer = tokens::Tokenizer::new(str::from_utf8(&real_files().await.vocabulary).unwrap());
    let cases: [(&str, &[i32]); 3] = [
        ("Café’s $5 kayaking!", &[101, 7668, 1521, 1055, 1002, 1019, 10905, 15495, 999, 102]),
        ("東京でRust 🍕", &[101, 1879, 1755, 1665, 7946, 2102, 100, 102]),
        ("ze\u{200b}ro\tКазань", &[101, 5717, 1189, 10260, 29744, 28995, 23742, 102]),
    ];
    for (text, ids) in cases {
        assert_eq!(tokenizer.encode(text), ids, "{text}");
    }
    assert_eq!(tokenizer.encode(&"? ".repeat(1000)).len(), 512);
}

#[test]
fn passages_hold_the_whole_text() {
    for text in ["One short sentence. ".repeat(200), "東".repeat(1000), "x".repeat(461), "word ".repeat(93)] {
        let passages = passages::of_document(&Text { author: "", text: &text });
        assert!(passages.iter().all(|passage| (50..=460).contains(&passage.len())));
        assert_eq!(passages.concat().replace(' ', ""), text.replace(' ', ""));
    }
}
