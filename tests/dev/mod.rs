//! `ctxstore dev`, as a person runs it. The cluster's own tests are in `crates/localdb`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
    path::Path,
};

use ctxstore_proto::artifact::{
    LoadArtifactRequest, SaveArtifactRequest, artifact_service_client::ArtifactServiceClient, load_artifact_response,
    save_artifact_request,
};
use nix::{sys::signal::Signal, unistd::geteuid};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};
use tonic::Code;

use crate::{
    session::{Talk, sets},
    support::*,
};

/// State that is stored encrypted, so it comes back only if the folder's key does.
const CARD: &str = "card 4242 4242 4242 4242";

fn dev(data: &Path) -> Command {
    let mut command = ctxstore();
    command.args(["dev", "--data-dir"]).arg(data);
    command.envs([("CTXSTORE_LISTEN", "127.0.0.1:0"), ("CTXSTORE_EMBEDDINGS", "off")]);
    command
}

fn talk(process: &Process, key: &str) -> Talk {
    Talk { client: process.sessions(key), user: "ada".into(), id: "s".into() }
}

/// The one line that a refused start prints.
async fn refusal(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.lines().last().unwrap().starts_with("error: "), "{said}");
    said.lines().last().unwrap().to_owned()
}

#[tokio::test]
async fn data_outlasts_a_stop_and_a_kill_and_a_second_copy_is_refused() {
    let dir = TempDir::new().unwrap();
    let data = dir.path().join("my data");
    let mut process = Process::start(&mut dev(&data)).await;
    eventually("it suggests a call", || async { process.output().contains("grpcurl").then_some(()) }).await;
    assert!(process.output().contains(data.to_str().unwrap()));
    assert!(refusal(&mut dev(&data)).await.contains("already using"));

    talk(&process, "").create(Default::default()).await.unwrap();
    let (app, user, name) = ("app".to_owned(), "ada".to_owned(), "user:file".to_owned());
    let load = LoadArtifactRequest { app: app.clone(), user: user.clone(), name: name.clone(), ..Default::default() };
    let file = bytes::Bytes::from(vec![7; 1 << 20]);
    let content = Some(save_artifact_request::Content::Data(file.clone()));
    let save = SaveArtifactRequest { app, user, name, content, ..Default::default() };
    ArtifactServiceClient::new(process.channel("")).save_artifact(save).await.unwrap();

    for (count, signal) in (1..).zip([Signal::SIGINT, Signal::SIGKILL, Signal::SIGTERM]) {
        talk(&process, "").append(sets(signal.as_str(), &[("pay", text(CARD))])).await.unwrap();
        let clean = process.stop(signal).await.success() && !data.join("postgres/postmaster.pid").exists();
        assert_eq!(clean, signal != Signal::SIGKILL, "{signal}");

        process = Process::start(&mut dev(&data)).await;
        assert_eq!(talk(&process, "").get().await.unwrap().events.len(), count);
        assert_eq!(talk(&process, "").state().await["pay"], text(CARD));
        let loaded = ArtifactServiceClient::new(process.channel("")).load_artifact(load.clone()).await.unwrap();
        assert!(loaded.into_inner().content == Some(load_artifact_response::Content::Data(file.clone())));
    }
    for private in [data.clone(), data.join("encryption.keys")] {
        assert_eq!(fs::metadata(private).unwrap().mode() & 0o077, 0);
    }

    process.stop(Signal::SIGTERM).await;
    fs::remove_file(data.join("encryption.keys")).unwrap();
    assert!(refusal(&mut dev(&data)).await.contains("lacks the key"));
}

#[tokio::test]
async fn an_address_beyond_loopback_needs_credentials_and_tls() {
    let dir = TempDir::new().unwrap();
    let data = dir.path().join("data");
    assert!(refusal(dev(&data).args(["--listen", "0.0.0.0:0"])).await.contains("CTXSTORE_API_KEYS_FILE"));
    assert!(!data.exists());

    let keys = [("CTXSTORE_API_KEYS", format!("[{}]", api_key("ada", "acme", &["app"], None, "write")))];
    assert!(refusal(dev(&data).args(["--listen", "0.0.0.0:0"]).envs(keys.clone())).await.contains("unencrypted"));
    let mut process = Process::start(dev(&data).envs(keys)).await;
    refused(talk(&process, "").get().await, Code::Unauthenticated, "BAD_CREDENTIAL");
    talk(&process, "ada").create(Default::default()).await.unwrap();
    process.stop(Signal::SIGTERM).await;
}

#[tokio::test]
async fn an_ordinary_user_gets_a_folder_under_their_home() {
    let home = TempDir::new().unwrap();
    // The build folder may be closed to that user. A child copies, so that no fork here holds the file open.
    let binary = home.path().join("ctxstore");
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_ctxstore")).arg(&binary).status().await.unwrap().success());
    let mut command = Command::new(binary);
    command.args(["dev", "--listen", "127.0.0.1:0"]).current_dir(&home).kill_on_drop(true).env_clear();
    let programs = ctxstore_localdb::Programs::find_or_fetch().await.unwrap();
    command.env("CTXSTORE_POSTGRES_BIN", programs.path("")).env("HOME", home.path()).env("CTXSTORE_EMBEDDINGS", "off");
    if geteuid().is_root() {
        const NOBODY: u32 = 65534;
        chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    let mut process = Process::start(&mut command).await;
    talk(&process, "").create(Default::default()).await.unwrap();
    assert!(process.output().contains(&format!("Its data is in {}/", home.path().canonicalize().unwrap().display())));
    assert!(process.stop(Signal::SIGTERM).await.success());
}

#[tokio::test]
async fn without_the_folders_postgresql_the_mirror_is_asked_and_one_line_says_what_to_install() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    let asked = tokio::spawn(async move {
        let ((mut socket, _), mut head) = (listener.accept().await.unwrap(), Vec::new());
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap());
        }
        socket.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        String::from_utf8(head).unwrap()
    });
    let programs = ctxstore_localdb::Programs::find_or_fetch().await.unwrap();
    let major = if programs.major() == 15 { 16 } else { 15 };
    let dir = TempDir::new().unwrap();
    let data = ctxstore_localdb::DataDir::open(dir.path().join("data")).unwrap().path().to_owned();
    fs::create_dir(data.join("postgres")).unwrap();
    fs::write(data.join("postgres/PG_VERSION"), format!("{major}\n")).unwrap();

    let mut command = dev(&data);
    command.env("CTXSTORE_POSTGRES_MIRROR", mirror).env_remove("CTXSTORE_POSTGRES_BIN").env("PATH", programs.path(""));
    let line = refusal(command.env("HOME", dir.path()).env("XDG_CACHE_HOME", dir.path())).await;
    assert!(line.contains(&format!("install PostgreSQL {major}")) && line.contains("404"), "{line}");
    assert!(asked.await.unwrap().starts_with(&format!("GET /{major}.")));
}
