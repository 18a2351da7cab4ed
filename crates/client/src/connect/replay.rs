//! A request body that can be sent again, for when a connection closes just as a call starts.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::Frame;
use parking_lot::Mutex;
use tonic::{Status, body::Body};

/// A server turns a call away within one round trip, so no more than its flow-control window has been sent by then.
const MAX_KEPT_BYTES: usize = 4 << 20;

pub(super) struct Replay(Arc<Mutex<Shared>>);

struct Shared {
    source: Body,
    ended: bool,
    /// All that `source` has given, or `None` once that is too much to keep.
    kept: Option<Vec<Bytes>>,
    kept_bytes: usize,
    attempt: usize,
}

struct Attempt {
    shared: Arc<Mutex<Shared>>,
    number: usize,
    frames_sent: usize,
}

impl Replay {
    pub fn new(source: Body) -> Self {
        Self(Arc::new(Mutex::new(Shared { source, ended: false, kept: Some(Vec::new()), kept_bytes: 0, attempt: 0 })))
    }

    pub fn body(&self) -> Body {
        let number = self.0.lock().attempt;
        Body::new(Attempt { shared: self.0.clone(), number, frames_sent: 0 })
    }

    /// Cuts off the last body, and tells whether the next can start from the first byte.
    pub fn rewind(&self) -> bool {
        let mut shared = self.0.lock();
        shared.attempt += 1;
        shared.kept.is_some()
    }
}

impl http_body::Body for Attempt {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let shared = &mut *this.shared.lock();
        if shared.attempt != this.number {
            return Poll::Ready(Some(Err(Status::cancelled("the call was sent again"))));
        }
        if let Some(data) = shared.kept.as_ref().and_then(|kept| kept.get(this.frames_sent)) {
            this.frames_sent += 1;
            return Poll::Ready(Some(Ok(Frame::data(data.clone()))));
        }
        if shared.ended {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut shared.source).poll_frame(cx));
        match frame.as_ref().map(|frame| frame.as_ref().ok().and_then(Frame::data_ref)) {
            None => shared.ended = true,
            Some(Some(data)) if shared.kept_bytes < MAX_KEPT_BYTES => {
                shared.kept_bytes += data.len();
                shared.kept.iter_mut().for_each(|kept| kept.push(data.clone()));
                this.frames_sent += 1;
            }
            Some(_) => shared.kept = None,
        }
        Poll::Ready(frame)
    }
}
