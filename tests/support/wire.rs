//! gRPC by hand, for requests that a generated client would not send, and for calling any RPC by its name.

use bytes::Bytes;
use h2::{
    SendStream,
    client::{ResponseFuture, SendRequest},
};
use prost::Message;
use tokio::{net::TcpStream, task::JoinHandle};
use tonic::{Code, Status};

use super::Process;

/// One connection, which is never opened again. It takes 64 KiB of each reply before it must be read.
pub struct Wire {
    send: SendRequest<Bytes>,
    /// Ends when the connection does.
    pub closed: JoinHandle<()>,
}

pub struct Answered {
    /// The reply's messages, each with its prefix.
    pub body: Vec<u8>,
    pub status: Result<(), Status>,
}

/// A message with its prefix.
pub fn framed(message: &impl Message) -> Bytes {
    [&[0][..], &(message.encoded_len() as u32).to_be_bytes(), &message.encode_to_vec()].concat().into()
}

impl Process {
    pub async fn wire(&self) -> Wire {
        let socket = TcpStream::connect(&self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let handshake = h2::client::Builder::new().initial_connection_window_size(1 << 30).handshake(socket);
        let (send, connection) = handshake.await.unwrap();
        Wire { send, closed: tokio::spawn(async { drop(connection.await) }) }
    }

    /// The most memory that the process has had resident.
    pub fn peak_mib(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
    }
}

impl Wire {
    /// `path` is `/package.Service/Method`. An empty `key` sends no credential.
    pub async fn open(&self, path: &str, key: &str, headers: &[(&str, &str)]) -> (ResponseFuture, SendStream<Bytes>) {
        let mut request = http::Request::post(format!("http://ctxstore{path}")).header("te", "trailers");
        if !key.is_empty() {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        for (name, value) in [("content-type", "application/grpc")].iter().chain(headers) {
            request = request.header(*name, *value);
        }
        self.send.clone().ready().await.unwrap().send_request(request.body(()).unwrap(), false).unwrap()
    }

    /// Sends a whole request, and leaves its reply unread.
    pub async fn send(&self, path: &str, key: &str, headers: &[(&str, &str)], body: Bytes) -> ResponseFuture {
        let (response, mut stream) = self.open(path, key, headers).await;
        stream.send_data(body, true).unwrap();
        response
    }

    /// Of a watch, which has no end, it reads only the first part.
    pub async fn call(&self, path: &str, key: &str, body: Bytes) -> Answered {
        Answered::read(self.send(path, key, &[], body).await, path.contains("/Watch")).await
    }
}

impl Answered {
    pub async fn to(response: ResponseFuture) -> Self {
        Self::read(response, false).await
    }

    async fn read(response: ResponseFuture, first_part: bool) -> Self {
        let ((head, mut stream), mut body) = (response.await.unwrap().into_parts(), Vec::new());
        let mut status = Status::from_header_map(&head.headers);
        while status.is_none() {
            let Some(data) = stream.data().await.transpose().unwrap() else {
                status = Some(Status::from_header_map(&stream.trailers().await.unwrap().unwrap()).unwrap());
                break;
            };
            stream.flow_control().release_capacity(data.len()).unwrap();
            body.extend(data);
            if first_part {
                break;
            }
        }
        Self { body, status: status.filter(|status| status.code() != Code::Ok).map_or(Ok(()), Err) }
    }

    pub fn code(&self) -> Code {
        self.status.as_ref().err().map_or(Code::Ok, Status::code)
    }
}
