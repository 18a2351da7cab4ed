use ctxstore_proto::common::{Encoding, part};

use super::*;

const PYTHON: &str = r#"{"id":"p","invocation_id":"i","author":"agent","timestamp":1798907593.8357608,"from_the_future":{"z":1.0,"a":[1]},"content":{"role":"model","parts":[{"text":"a\u0000b\ud83d"},{"function_response":{"id":"c","name":"f","response":{"z":"\u0000\udc00","big":123456789012345678901234567890}}}]},"actions":{"state_delta":{"odd":"\u0000\ud800","one":1.0,"order":{"b":1,"a":2}}}}"#;
const TYPESCRIPT: &str = r#"{"id":"t","invocationId":"i","author":"user","timestamp":1798907685960,"newField":true,"content":{"role":"user","parts":[{"inlineData":{"mimeType":"image/png","data":"+//+"}}]},"actions":{"stateDelta":{"user:homeCity":"Oslo"}}}"#;

async fn read(talk: &Talk, encoding: Encoding) -> GetSessionResponse {
    talk.get_with(GetSessionRequest { encoding: encoding.into(), ..Default::default() }).await.unwrap()
}

#[tokio::test]
async fn each_dialect_gets_back_what_it_sent_and_a_view_of_the_rest() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    for (json, encoding) in [(PYTHON, Encoding::AdkPython), (TYPESCRIPT, Encoding::AdkTypescript)] {
        let events = vec![Event { adk_json: json.into(), ..Default::default() }];
        talk.append_with(AppendEventsRequest { events, encoding: encoding.into(), ..Default::default() })
            .await
            .unwrap();
    }

    let python = read(&talk, Encoding::AdkPython).await;
    assert_eq!(python.events[0].adk_json, PYTHON);
    assert!(python.events[1].adk_json.contains(r#""state_delta":{"user:homeCity":"Oslo"}"#));
    let state = python.session.unwrap().state.unwrap().json;
    assert_eq!(state, r#"{"odd":"\u0000\ud800","one":1.0,"order":{"b":1,"a":2},"user:homeCity":"Oslo"}"#);
    assert_eq!(read(&talk, Encoding::AdkTypescript).await.events[1].adk_json, TYPESCRIPT);

    let typed = read(&talk, Encoding::Unspecified).await.events;
    assert_eq!((typed[0].invocation.as_str(), typed[1].time.unwrap().nanos), ("i", 960_000_000));
    assert!(matches!(&typed[1].parts[0].kind, Some(part::Kind::InlineData(file)) if file.data == [0xfb, 0xff, 0xfe]));
    assert_eq!(talk.state().await["user:homeCity"], text("Oslo"));
}
