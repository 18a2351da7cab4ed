//! Runs the built-in model on threads of its own. Queries and documents have separate threads and queues, so no
//! backlog of documents delays a query.

use std::sync::{Arc, mpsc};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rten::{ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use tokio::sync::oneshot;

use super::EmbedError;
use super::files::Files;
use super::tokens::Tokenizer;
use crate::words::{self, forms};

const MAX_THREADS: usize = 8;

pub(super) struct Local {
    queries: Lane,
    documents: Lane,
    threads: usize,
}

impl Local {
    pub async fn start(files: Files) -> Result<Self, EmbedError> {
        let model = Arc::new(tokio::task::spawn_blocking(|| Model::load(files)).await.map_err(failed)??);
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let local = Self { queries: Lane::start(&model, threads)?, documents: Lane::start(&model, threads)?, threads };
        // The first run plans the graph, which no user's query should pay for.
        local.query("ready".to_owned()).await?;
        Ok(local)
    }

    pub async fn query(&self, text: String) -> Result<Vec<f32>, EmbedError> {
        self.queries.embed(text).await
    }

    /// Only a few passages are queued at a time, so one caller's long list does not hold up another's short one.
    pub async fn documents(&self, passages: Vec<String>) -> Result<Vec<Vec<f32>>, EmbedError> {
        stream::iter(passages).map(|text| self.documents.embed(text)).buffered(4 * self.threads).try_collect().await
    }
}

/// The model knows only English. To it, any two texts in another language are alike, as are any two without letters.
pub(super) fn can_read(text: &str) -> bool {
    let latin = text.chars().filter(char::is_ascii_alphabetic).count();
    let other: usize = text.chars().filter(|c| c.is_alphabetic() && *c > '\u{2ff}').map(char::len_utf8).sum();
    latin > other && !forms::in_other_latin_language(&words::list(&words::fold(text)))
}

type Job = (String, oneshot::Sender<Result<Vec<f32>, EmbedError>>);

/// A queue and its threads, which end when it is dropped.
struct Lane(mpsc::Sender<Job>);

impl Lane {
    fn start(model: &Arc<Model>, threads: usize) -> Result<Self, EmbedError> {
        let (sender, receiver) = mpsc::channel();
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..threads {
            let (model, receiver) = (model.clone(), receiver.clone());
            std::thread::Builder::new().name("embed".into()).spawn(move || work(&model, &receiver)).map_err(failed)?;
        }
        Ok(Self(sender))
    }

    async fn embed(&self, text: String) -> Result<Vec<f32>, EmbedError> {
        let (reply, answer) = oneshot::channel();
        self.0.send((text, reply)).map_err(failed)?;
        answer.await.map_err(failed)?
    }
}

fn work(model: &Model, jobs: &Mutex<mpsc::Receiver<Job>>) {
    // Waiting for jobs inside the pool saves two thread switches on each.
    let pool = Arc::new(ThreadPool::with_num_threads(1));
    let next = || jobs.lock().recv();
    pool.run(|| {
        while let Ok((text, reply)) = next() {
            if !reply.is_closed() {
                let _ = reply.send(model.embed(&text, &pool));
            }
        }
    });
}

struct Model {
    network: rten::Model,
    tokenizer: Tokenizer,
    inputs: [NodeId; 3],
    output: NodeId,
}

impl Model {
    fn load(files: Files) -> Result<Self, EmbedError> {
        let network = ModelOptions::with_all_ops().prepack_weights(true).load(files.network).map_err(failed)?;
        let node = |name| network.node_id(name).map_err(failed);
        Ok(Self {
            tokenizer: Tokenizer::new(str::from_utf8(&files.vocabulary).map_err(failed)?),
            inputs: [node("input_ids")?, node("attention_mask")?, node("token_type_ids")?],
            output: node("last_hidden_state")?,
            network,
        })
    }

    /// One text a run: the model quantizes a batch as a whole, so a vector would depend on the texts beside it.
    fn embed(&self, text: &str, pool: &Arc<ThreadPool>) -> Result<Vec<f32>, EmbedError> {
        let ids = self.tokenizer.encode(text);
        let shape = [1, ids.len()];
        let values = [NdTensor::from_data(shape, ids), NdTensor::full(shape, 1), NdTensor::zeros(shape)];
        let inputs = self.inputs.into_iter().zip(values.map(Into::into)).collect();
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let [states] = self.network.run_n(inputs, [self.output], Some(options)).map_err(failed)?;
        let states: NdTensor<f32, 3> = states.try_into().map_err(failed)?;
        // The sum points the same way as the mean.
        let mut sum = vec![0.0; states.size(2)];
        for token in states.into_data().chunks_exact(sum.len()) {
            sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
        }
        Ok(sum)
    }
}

fn failed(cause: impl ToString) -> EmbedError {
    EmbedError::Model(cause.to_string())
}
