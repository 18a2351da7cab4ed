use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use flate2::{Compression, write::GzEncoder};

use super::*;
use crate::{Cluster, DataDir, Options};

/// The PostgreSQL at hand, packed as a release archive.
static ARCHIVE: LazyLock<(Programs, Vec<u8>)> = LazyLock::new(|| {
    let find = || tokio::runtime::Runtime::new().unwrap().block_on(Programs::find_or_fetch()).unwrap();
    let programs = std::thread::spawn(find).join().unwrap();
    let (_, name) = fetch::release(programs.major).unwrap();
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for program in ["postgres", "initdb"] {
        tar.append_path_with_name(programs.path(program), format!("{name}/bin/{program}")).unwrap();
    }
    for sibling in ["lib", "share"] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        tar.append_link(&mut header, format!("{name}/{sibling}"), programs.bin.with_file_name(sibling)).unwrap();
    }
    (programs, tar.into_inner().unwrap().finish().unwrap())
});

struct Mirror {
    sources: Sources,
    requests: Arc<AtomicUsize>,
    home: tempfile::TempDir,
}

/// A machine with no PostgreSQL and a closed home folder, beside a loopback mirror.
fn mirror(archive: &[u8], checksum_of: &[u8]) -> Mirror {
    let (version, name) = fetch::release(ARCHIVE.0.major).unwrap();
    let checksum = format!("{}  {name}.tar.gz\r\n", hex::encode_upper(digest(&SHA256, checksum_of)));
    let files = HashMap::from([
        (format!("/{version}/{name}.tar.gz"), archive.to_vec()),
        (format!("/{version}/{name}.tar.gz.sha256"), checksum.into_bytes()),
    ]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map(|l| l.unwrap()).take_while(|l| !l.is_empty()).collect();
            counter.fetch_add(1, Ordering::SeqCst);
            let file = files.get(head[0].split(' ').nth(1).unwrap());
            let (status, body) = file.map_or(("404 Not Found", &[][..]), |body| ("200 OK", body));
            write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(body).unwrap();
        }
    });
    let home = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
    let sources = Sources { chosen: None, installed: vec![], cache: Some(home.path().join("my cache")), mirror: url };
    Mirror { sources, requests, home }
}

impl Mirror {
    async fn resolve(&self) -> Result<Programs> {
        self.sources.clone().resolve(Some(ARCHIVE.0.major)).await
    }

    async fn refusal(&self) -> String {
        let line = self.resolve().await.unwrap_err().to_string();
        assert!(line.starts_with("install PostgreSQL") && !line.contains('\n'), "{line}");
        assert_eq!(newest_first(self.sources.cache.as_ref().unwrap(), "postgresql-", "bin"), [] as [PathBuf; 0]);
        line
    }
}

#[tokio::test]
async fn postgresql_is_fetched_once_and_runs_from_a_closed_home_folder() {
    let mirror = mirror(&ARCHIVE.1, &ARCHIVE.1);
    let (first, racing) = tokio::join!(mirror.resolve(), mirror.resolve());
    let programs = first.unwrap();
    assert_eq!(racing.unwrap().bin, programs.bin);
    assert_eq!(mirror.resolve().await.unwrap().bin, programs.bin);
    assert_eq!(mirror.requests.load(Ordering::SeqCst), 2, "one archive and one checksum");
    assert!(programs.bin.starts_with(mirror.home.path().canonicalize().unwrap()));

    let dir = DataDir::open(mirror.home.path().join("data")).unwrap();
    Cluster::start(&dir, &programs, Options::default()).await.unwrap().stop().await;
}

#[tokio::test]
async fn an_archive_that_fails_its_checksum_is_not_kept() {
    assert!(mirror(b"damaged on the way", b"as published").refusal().await.contains("SHA-256"));
}

#[tokio::test]
async fn an_archive_that_is_cut_short_leaves_no_half_installation() {
    let half = &ARCHIVE.1[..ARCHIVE.1.len() / 2];
    assert!(mirror(half, half).refusal().await.contains("cannot unpack"));
}

#[tokio::test]
async fn a_failed_fetch_names_its_cause_but_not_the_mirrors_password() {
    let mut mirror = mirror(b"", b"");
    mirror.sources.mirror = mirror.sources.mirror.replace("//", "//me:hunter2@") + "elsewhere";
    let line = mirror.refusal().await;
    assert!(line.contains("404") && !line.contains("hunter2"), "{line}");
    mirror.sources.mirror = "not a url".into();
    assert!(mirror.refusal().await.contains("CTXSTORE_POSTGRES_MIRROR"));
}

/// Folders that only report a version, newest first.
fn installations(parent: &Path, versions: &[&str]) -> Vec<PathBuf> {
    for version in versions {
        let bin = parent.join(format!("pgsql-{version}/bin"));
        fs::create_dir_all(&bin).unwrap();
        // A child writes the script: were it open for writing here, another test's fork could make it "busy".
        let script = format!("printf '#!/bin/sh\\necho \"postgres (PostgreSQL) {version}\"' | tee initdb >postgres");
        process::run(process::command(Path::new("sh")).current_dir(bin).args(["-c", &(script + "; chmod +x *")]))
            .unwrap();
    }
    newest_first(parent, "pgsql-", "bin")
}

#[test]
fn the_newest_installation_is_used_unless_the_data_needs_another() {
    let parent = tempfile::tempdir().unwrap();
    let installed = installations(parent.path(), &["9.6.24", "14.1", "16.4", "19beta1"]);
    let sources = Sources { chosen: None, installed: installed.clone(), cache: None, mirror: String::new() };
    let found = |sources: &Sources, major| sources.find(major).unwrap().map(|programs| programs.major);
    assert_eq!(found(&sources, None), Some(19));
    assert_eq!(found(&sources, Some(16)), Some(16));
    assert_eq!(found(&sources, Some(17)), None);
    assert_eq!(found(&Sources { installed: installed[2..].to_vec(), ..sources }, None), None);
}

#[test]
fn a_chosen_folder_that_does_not_fit_is_refused_and_not_replaced() {
    let parent = tempfile::tempdir().unwrap();
    let installed = installations(parent.path(), &["14.1", "16.4", "17.2"]);
    for (chosen, major, cause) in [
        (installed[2].as_path(), None, "15 or later is needed"),
        (&installed[1], Some(17), "made by PostgreSQL 17"),
        (parent.path(), None, "cannot find"),
    ] {
        let sources =
            Sources { chosen: Some(chosen.into()), installed: installed.clone(), cache: None, mirror: String::new() };
        let line = sources.find(major).unwrap_err().to_string();
        assert!(line.contains("CTXSTORE_POSTGRES_BIN") && line.contains(cause), "{line}");
    }
}
