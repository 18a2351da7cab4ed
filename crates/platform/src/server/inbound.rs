//! Reads a request's messages. Each is refused by its first five bytes if it can be, and reaches the decoder only whole,
//! looked over and paid for.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use ctxstore_proto::MAX_MESSAGE_BYTES;
use http_body_util::BodyExt;
use tokio::time::Instant;
use tonic::{Code, Status, body::Body};

use super::{budget::Lease, contract::CONTRACT, failure, transfer_time};
use crate::{Error, Result};

/// A flag for compression, and the length.
pub(super) const PREFIX: usize = 5;
/// A message is held as it came, as the decoder's input and as the decoder's output.
const COPIES: usize = 3;
/// What the task and buffers of any call take.
const CALL_BYTES: usize = 16 << 10;
/// What a handler may gather from a long stream, such as the parts of an upload.
const STREAM_BYTES: usize = 16 << 20;
/// Between two messages a stream may rest for so many stall timeouts more, which outlasts an upload's own idle limit.
const EXTRA_PAUSES: u32 = 2;

pub(super) struct Inbound {
    body: Body,
    /// Received and not yet handed on.
    rest: Bytes,
    shape: usize,
    /// `None` for another service, whose own caller is held to one.
    stall_timeout: Option<Duration>,
    /// The length of the messages before this one.
    earlier: usize,
    lease: Lease,
}

impl Inbound {
    pub fn new(body: Body, shape: usize, stall_timeout: Option<Duration>, mut lease: Lease) -> Result<Self> {
        lease.grow_to(CALL_BYTES)?;
        Ok(Self { body, rest: Bytes::new(), shape, stall_timeout, earlier: 0, lease })
    }

    /// The message of a call that takes just one, and the lease that must outlive its handler.
    pub async fn only(mut self) -> Result<(Bytes, Lease)> {
        match self.next().await? {
            Some(message) if self.rest.is_empty() && self.chunk(Instant::now(), 0).await?.is_none() => {
                Ok((message, self.lease))
            }
            _ => Err(Error::invalid("request", "must be exactly one message")),
        }
    }

    /// The next message, with its prefix.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.rest.is_empty() {
            let pause = self.stall_timeout.filter(|_| self.earlier > 0).unwrap_or_default() * EXTRA_PAUSES;
            let Some(chunk) = self.chunk(Instant::now() + pause, 0).await? else { return Ok(None) };
            self.rest = chunk;
        }
        let start = Instant::now();
        while self.rest.len() < PREFIX {
            let chunk = self.chunk(start, 0).await?.ok_or_else(cut_short)?;
            self.rest = [&self.rest[..], &chunk[..]].concat().into();
        }
        let mut prefix = &self.rest[..PREFIX];
        if prefix.get_u8() != 0 {
            return Err(Error::Peer(compression_refused().into()));
        }
        let length = prefix.get_u32() as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(Error::too_large("request", format_args!("{} MiB in one message", MAX_MESSAGE_BYTES >> 20)));
        }
        // A long stream takes all that it will need early, when a refusal wastes little.
        let gathered = if self.earlier > 1 << 20 { STREAM_BYTES } else { self.earlier };
        let cost = CALL_BYTES + gathered + COPIES * length;
        self.lease.grow_to(cost)?;

        let message = self.take(PREFIX + length, start).await?;
        self.lease.grow_to(cost + CONTRACT.shapes.overhead(self.shape, &message[PREFIX..])?)?;
        self.earlier += length;
        Ok(Some(message))
    }

    async fn take(&mut self, length: usize, start: Instant) -> Result<Bytes> {
        if self.rest.len() >= length {
            return Ok(self.rest.split_to(length));
        }
        let mut whole = BytesMut::with_capacity(length);
        loop {
            whole.extend_from_slice(&self.rest.split_to(self.rest.len().min(length - whole.len())));
            if whole.len() == length {
                return Ok(whole.freeze());
            }
            self.rest = self.chunk(start, whole.len()).await?.ok_or_else(cut_short)?;
        }
    }

    /// More bytes of a message that began at `start`. Those `received` so far have earned it time, so a slow link
    /// works and a trickle does not.
    async fn chunk(&mut self, start: Instant, received: usize) -> Result<Option<Bytes>> {
        let data = async {
            while let Some(frame) = self.body.frame().await {
                // Not CANCELLED, which tonic would show a handler as the regular end of the stream.
                let broken =
                    |_| Error::Peer(failure(Code::Aborted, "REQUEST_INTERRUPTED", "the request broke off").into());
                if let Some(data) = frame.map_err(broken)?.into_data().ok().filter(|data| !data.is_empty()) {
                    return Ok(Some(data));
                }
            }
            Ok(None)
        };
        let Some(timeout) = self.stall_timeout else { return data.await };
        tokio::time::timeout_at(start + timeout + transfer_time(received), data)
            .await
            .unwrap_or_else(|_| Err(stalled()))
    }
}

/// A few kilobytes of gzip can stand for the largest message, and cost a core to unpack.
pub(super) fn compression_refused() -> Status {
    let message = "this server takes no compressed messages; turn the client's compression off";
    let mut status = failure(Code::Unimplemented, "COMPRESSION_NOT_SUPPORTED", message);
    status.metadata_mut().insert("grpc-accept-encoding", "identity".try_into().expect("ASCII"));
    status
}

pub(super) fn stalled() -> Error {
    Error::Peer(failure(Code::DeadlineExceeded, "REQUEST_STALLED", "the request stopped arriving").into())
}

fn cut_short() -> Error {
    Error::invalid("request", "ends in the middle of a message")
}
