use nix::sys::signal::Signal;
use tonic::Streaming;

use super::*;

impl Talk {
    pub(super) async fn watch(
        &self,
        after_sequence: i64,
        cursor: &str,
    ) -> Result<Streaming<WatchSessionResponse>, Status> {
        let request = WatchSessionRequest { after_sequence, after_cursor: cursor.into(), ..Default::default() };
        Ok(self.client.clone().watch_session(to!(self, WatchSessionRequest, request)).await?.into_inner())
    }
}

/// The next message that has events.
pub async fn next(stream: &mut Streaming<WatchSessionResponse>) -> Result<WatchSessionResponse, Status> {
    loop {
        let message = stream.message().await?.expect("a watch ends only with an error");
        if !message.events.is_empty() {
            return Ok(message);
        }
    }
}

#[tokio::test]
async fn a_watch_that_hops_between_replicas_misses_and_repeats_nothing() {
    let store = Store::start("session").await;
    let replica = store.replica("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let talks = [talk.clone(), Talk { client: replica.sessions(ADMIN_KEY), ..talk }];
    let writers = talks.iter().zip([0, 1000]).map(async |(talk, first)| {
        for turn in first..first + 60 {
            talk.add([asks(turn)]).await;
        }
    });
    let watcher = async {
        let (mut seen, mut cursor) = (Vec::new(), String::new());
        for talk in talks.iter().cycle() {
            let message = next(&mut talk.watch(0, &cursor).await.unwrap()).await.unwrap();
            seen.extend(message.events);
            cursor = message.cursor;
            if seen.len() >= 120 {
                break;
            }
        }
        seen
    };
    let (_, seen) = tokio::join!(futures::future::join_all(writers), watcher);
    assert_eq!(seen, talks[0].get().await.unwrap().events);
}

#[tokio::test]
async fn a_watch_gets_replacements_and_ends_with_its_server_or_session() {
    let store = Store::start("session").await;
    let mut replica = store.replica("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add_turns([1]).await;
    refused(talk.watch(3, "").await, Code::InvalidArgument, "INVALID_FIELD");
    let mut stream = Talk { client: replica.sessions(ADMIN_KEY), ..talk.clone() }.watch(2, "").await.unwrap();
    assert_eq!(stream.message().await.unwrap().unwrap().events, []);
    talk.add([asks(2)]).await;
    let message = next(&mut stream).await.unwrap();
    assert_eq!(ids(&message.events), ["q2"]);
    let (ended, _) = tokio::join!(next(&mut stream), replica.stop(Signal::SIGTERM));
    assert_eq!(ended.unwrap_err().code(), Code::Unavailable);

    // Each is too large to share a message, so every cursor lies in the middle of the changes.
    let large = |event| Event { metadata: values(&[("padding", text(&"x ".repeat(200_000)))]), ..event };
    talk.add([large(answers(2))]).await;
    for event in [asks(2), asks(1), answers(1)] {
        talk.replace(large(event)).await;
    }
    let mut cursor = message.cursor;
    for id in ["q2", "q1", "a1", "a2"] {
        let message = next(&mut talk.watch(0, &cursor).await.unwrap()).await.unwrap();
        assert_eq!(ids(&message.events), [id]);
        cursor = message.cursor;
    }

    let mut stream = talk.watch(0, &cursor).await.unwrap();
    talk.delete(false).await.unwrap();
    refused(next(&mut stream).await, Code::NotFound, "SESSION_NOT_FOUND");
    let again = Talk::new(&store, "ada", "s").await;
    refused(again.watch(0, &cursor).await, Code::NotFound, "SESSION_NOT_FOUND");
}
