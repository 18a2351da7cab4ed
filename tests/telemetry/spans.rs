//! Spans over OTLP.

use ctxstore_proto::{
    admin::{RecordStepsRequest, ReportedStep, reported_step::Kind},
    common::Event,
};
use futures::{StreamExt, stream};
use opentelemetry_proto::tonic::trace::v1::{span::SpanKind, status::StatusCode};

use super::*;
use crate::governance::{Fleet, operation};

const PROTOCOLS: [&str; 2] = ["grpc", "http/protobuf"];

#[tokio::test]
async fn both_protocols_continue_the_callers_trace_and_flush_on_exit() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(protocol).await;
        let more = [("OTEL_BSP_SCHEDULE_DELAY", "3600000"), ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=travel")];
        let mut store = Store::with("session", &collector.settings(&more)).await;
        let mut ada = Person::at(&store.process, "ada");
        ada.create("s").await.unwrap();
        let state_delta = [("budget".into(), integer(900))].into();
        let event = Event { invocation: "run".into(), state_delta, ..said("e", "hello") };
        ada.sessions.append_event(traced(ada.appending("s", event), true)).await.unwrap();
        assert_eq!(collector.spans(), []);
        assert!(store.process.stop(Signal::SIGTERM).await.success());

        let (append, write) = (collector.span("session.append").await, collector.span("state.write").await);
        assert_eq!([&append.trace_id, &append.parent_span_id].map(hex::encode), [TRACE_ID, SPAN_ID]);
        assert_eq!((&write.trace_id, &write.parent_span_id), (&append.trace_id, &append.span_id));
        assert!(append.kind() == SpanKind::Server && append.start_time_unix_nano < append.end_time_unix_nano);
        for (span, key, value) in [
            (&append, "service.name", "ctxstore-session"),
            (&append, "rpc.method", "ctxstore.session.v1.SessionService/AppendEvent"),
            (&append, "rpc.response.status_code", "OK"),
            (&append, "gen_ai.conversation.id", "s"),
            (&append, "ctxstore.events", "1"),
            (&write, "ctxstore.names", "budget"),
            (&write, "ctxstore.invocation", "run"),
        ] {
            assert_eq!(attribute(span, key), value, "{key} over {protocol}");
        }
        let received = collector.received();
        assert!(format!("{:?}", received.metrics).contains("rpc.server.call.duration"));
        assert!(received.headers.iter().all(|headers| headers["x-team"] == "travel"));
    }
}

#[tokio::test]
async fn a_trace_crosses_services_and_a_job_links_to_its_cause() {
    let collector = Collector::start("grpc").await;
    let fleet = Fleet::start(&collector.settings(&[])).await;
    let ada = fleet.person("ada");
    ada.fill("s", "quince").await.unwrap();
    ada.search("quince").await;
    ada.delete("s", true).await;

    let (ingest, read) = (collector.span("memory.ingest").await, collector.span("session.read").await);
    assert_eq!((&read.trace_id, &read.parent_span_id), (&ingest.trace_id, &ingest.span_id));
    let (search, save) = (collector.span("memory.search").await, collector.span("artifact.save").await);
    assert_eq!(["gen_ai.operation.name", "ctxstore.hits"].map(|key| attribute(&search, key)), ["search_memory", "2"]);
    assert_eq!(["ctxstore.names", "ctxstore.version"].map(|key| attribute(&save, key)), ["small.txt", "0"]);
    assert!(
        attribute(&search, "user.hash").len() == 16 && attribute(&search, "user.hash") == attribute(&save, "user.hash")
    );

    let (delete, release) = (collector.span("session.delete").await, collector.span("artifact.release").await);
    let parent = || async { collector.spans().into_iter().find(|span| span.span_id == release.parent_span_id) };
    let job = eventually("the job is exported", parent).await;
    assert_eq!(
        (&*job.name, job.kind(), &*attribute(&job, "ctxstore.service")),
        ("session.release", SpanKind::Consumer, "session")
    );
    assert_eq!((&job.links[0].trace_id, &job.links[0].span_id), (&delete.trace_id, &delete.span_id));
    assert!(job.trace_id != delete.trace_id && job.parent_span_id.is_empty());
}

#[tokio::test]
async fn names_are_redacted_users_are_hashed_and_only_the_servers_faults_are_errors() {
    let collector = Collector::start("http/protobuf").await;
    let policy = ("CTXSTORE_POLICY", "apps: [{name: app, redaction: {email: redact}}]");
    let store = Store::with(ALL, &collector.settings(&[policy])).await;
    let person = Person::at(&store.process, "wilhelmina");
    person.save("wilhelmina-1", "to ada@example.org", "x").await.unwrap();
    person.get("none").await.unwrap_err();
    store.db.connect().await.batch_execute("ALTER TABLE ctx_session.sessions RENAME TO gone").await.unwrap();
    person.create("s").await.unwrap_err();

    let save = collector.span("artifact.save").await;
    assert_eq!(attribute(&save, "ctxstore.names"), "to [REDACTED:email]");
    assert_eq!(attribute(&save, "gen_ai.conversation.id"), format!("{}-1", attribute(&save, "user.hash")));
    for (name, status, reason) in
        [("session.read", StatusCode::Unset, "SESSION_NOT_FOUND"), ("session.create", StatusCode::Error, "INTERNAL")]
    {
        let span = collector.span(name).await;
        assert_eq!((&*attribute(&span, "ctxstore.reason"), span.status.unwrap_or_default().code()), (reason, status));
    }

    // Another deployment has another key.
    let other = Collector::start("http/protobuf").await;
    let elsewhere = Store::with("artifact", &other.settings(&[])).await;
    Person::at(&elsewhere.process, "wilhelmina").save("s", "f", "x").await.unwrap();
    assert_ne!(attribute(&other.span("artifact.save").await, "user.hash"), attribute(&save, "user.hash"));
}

#[tokio::test]
async fn the_callers_choice_and_the_sampler_decide_what_is_exported() {
    let collector = Collector::start("grpc").await;
    let more = [("OTEL_TRACES_SAMPLER", "parentbased_always_off"), ("OTEL_SERVICE_NAME", "context")];
    let mut store = Store::with("session", &collector.settings(&more)).await;
    let mut ada = Person::at(&store.process, "ada");
    ada.create("s").await.unwrap();
    for (id, sampled) in [("a", false), ("b", true)] {
        ada.sessions.append_event(traced(ada.appending("s", said(id, "hello")), sampled)).await.unwrap();
    }
    store.process.stop(Signal::SIGTERM).await;
    let [span] = &collector.spans()[..] else { panic!("one call was sampled") };
    assert_eq!(["ctxstore.sequence", "service.name"].map(|key| attribute(span, key)), ["2", "context"]);
}

#[tokio::test]
async fn nothing_is_exported_until_an_endpoint_is_set() {
    // As the proxy, it would get an export to any address, the SDK's default included. The last case shows that.
    let (proxy, collector) = (Collector::start("http/protobuf").await, Collector::start("http/protobuf").await);
    let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url);
    let store = Store::with("session", &[("HTTP_PROXY", &proxy.url), ("NO_PROXY", ""), ("no_proxy", "")]).await;
    for (settings, exports) in [
        (&[("OTEL_TRACES_EXPORTER", "otlp")][..], false),
        (&[endpoint, ("OTEL_SDK_DISABLED", "TRUE")], false),
        (&[endpoint, ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_METRICS_EXPORTER", "none")], false),
        (&[endpoint], true),
    ] {
        let mut process = Process::start(store.command().envs(settings.to_vec()).args(["serve", "session"])).await;
        Person::at(&process, "ada").get("none").await.unwrap_err();
        process.stop(Signal::SIGTERM).await;
        assert_eq!(!proxy.received().headers.is_empty(), exports, "{settings:?}");
    }

    let bad = [("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"), endpoint];
    let output = store.command().envs(bad).args(["serve", "session"]).output().await.unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("OTEL_EXPORTER_OTLP_PROTOCOL: expected grpc or http/protobuf")
    );
}

#[tokio::test]
async fn a_dead_collector_holds_up_no_call_record_or_exit_and_its_queue_is_bounded() {
    const CALLS: usize = 300;
    for protocol in PROTOCOLS {
        let collector = Collector::start(protocol).await;
        let more = [("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"), ("OTEL_BSP_MAX_QUEUE_SIZE", "16")];
        let mut store = Store::with("session", &collector.settings(&more)).await;
        let ada = Person::at(&store.process, "ada");
        collector.hang(true);
        ada.create("s").await.unwrap();
        collector.span("session.create").await;
        stream::iter(0..CALLS).for_each_concurrent(8, |_| async { drop(ada.get("s").await.unwrap()) }).await;
        ada.until_audited(ada.auditing(), CALLS, |record| operation(record) == "session.read").await;

        collector.hang(false);
        collector.span("session.read").await;
        let later = || async {
            ada.delete("s", false).await;
            collector.spans().into_iter().find(|span| span.name == "session.delete")
        };
        eventually("the export resumes", later).await;
        assert!(collector.spans().iter().filter(|span| span.name == "session.read").count() <= 16);

        collector.hang(true);
        ada.create("s").await.unwrap();
        assert!(store.process.stop(Signal::SIGTERM).await.success());
    }
}

#[tokio::test]
async fn of_a_clients_report_only_the_state_write_is_a_span() {
    let collector = Collector::start("grpc").await;
    let mut store = Store::with("session", &collector.settings(&[])).await;
    let mut ada = Person::at(&store.process, "ada");
    let step = |kind: Kind| ReportedStep { kind: kind.into(), names: vec!["temp:count".into()], ..Default::default() };
    let ((app, user, session), steps) = (ada.key("s"), [Kind::ToolRun, Kind::TempStateWrite].map(step).into());
    ada.admin.record_steps(RecordStepsRequest { app, user, session, steps }).await.unwrap();
    store.process.stop(Signal::SIGTERM).await;
    let spans = collector.spans();
    assert_eq!(spans.iter().map(|span| &span.name).collect::<Vec<_>>(), ["run.report", "state.write"]);
    assert_eq!(attribute(&spans[1], "ctxstore.names"), "temp:count");
}
