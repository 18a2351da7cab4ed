//! A reply on its way out. Its bytes count against the budget until the socket has them, and a stream can be ended
//! from outside.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http_body::Frame;
use tonic::{Status, body::Body};

use super::{
    budget::Lease,
    connection::{Link, Unsent},
    panicked,
};
use crate::Call;

/// The only frame of a reply below this size costs less than keeping track of it would.
const UNTRACKED: usize = 4 << 10;
/// A stream that has sent this much is under way.
const UNDER_WAY: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Outbound {
    /// `None` once the reply has been ended from here.
    pub body: Option<Body>,
    /// Ends a stream with its status. A reply of one message has none.
    pub end: Option<BoxFuture<'static, Status>>,
    /// The connection, if it must take each frame in time.
    pub link: Option<Arc<Link>>,
    /// What the call holds for as long as it is open.
    pub lease: Option<Lease>,
    pub call: Option<Call>,
    /// The call only reads, so its reply is given up if there is no room for it.
    pub disposable: bool,
    pub sent: usize,
}

struct Held {
    bytes: Bytes,
    _lease: Option<Lease>,
    _unsent: Option<Unsent>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Outbound {
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Frame<Bytes>>, Status>> {
        let Some(body) = &mut self.body else { return Poll::Ready(Ok(None)) };
        if let Some(Poll::Ready(status)) = self.end.as_mut().map(|end| end.as_mut().poll(cx)) {
            return Poll::Ready(Err(status));
        }
        let polled = catch_unwind(AssertUnwindSafe(|| http_body::Body::poll_frame(Pin::new(body), cx)));
        let frame = ready!(polled.map_err(|_| panicked())?).transpose()?;
        Poll::Ready(match frame.map(Frame::into_data) {
            Some(Ok(bytes)) => self.hold(bytes).map(|bytes| Some(Frame::data(bytes))),
            trailers => {
                self.body = None;
                Ok(trailers.and_then(Result::err))
            }
        })
    }

    fn hold(&mut self, bytes: Bytes) -> Result<Bytes, Status> {
        if bytes.len() < UNTRACKED && self.end.is_none() {
            return Ok(bytes);
        }
        let mut lease = self.lease.as_ref().map(Lease::another);
        match &mut lease {
            Some(lease) if !self.disposable => lease.force_to(bytes.len()),
            Some(lease) if self.sent >= UNDER_WAY => lease.grow_with_priority_to(bytes.len())?,
            Some(lease) => lease.grow_to(bytes.len())?,
            None => {}
        }
        self.sent += bytes.len();
        let unsent = self.link.as_ref().map(|link| link.expect_to_send(bytes.len()));
        Ok(Bytes::from_owner(Held { bytes, _lease: lease, _unsent: unsent }))
    }
}

impl http_body::Body for Outbound {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        Poll::Ready(match ready!(self.advance(cx)) {
            Ok(frame) => frame.map(Ok),
            Err(status) => {
                self.body = None;
                if let Some(call) = &self.call {
                    call.end(Some(&status));
                }
                let mut trailers = http::HeaderMap::new();
                Some(status.add_header(&mut trailers).map(|()| Frame::trailers(trailers)))
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }
}
