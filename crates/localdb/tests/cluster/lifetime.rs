use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use ctxstore_localdb::{Cluster, DataDir, Options, Programs};
use nix::sys::signal::Signal;

use crate::support::*;

fn has_pid_file(home: &Path) -> bool {
    home.join("postgres/postmaster.pid").exists()
}

fn unfinished(home: &Path) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(home).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().contains("postgres.new-")).collect()
}

#[tokio::test]
async fn data_survives_both_stop_and_drop() {
    let home = closed_folder();
    let cluster = start(home.path()).await;
    save_note(&cluster.url()).await;
    let _idle = connect(&cluster.url()).await;
    cluster.stop().await;
    assert!(!has_pid_file(home.path()));

    let cluster = start(home.path()).await;
    assert_note_kept(&cluster.url()).await;
    drop(cluster);
    assert!(!has_pid_file(home.path()));
}

#[test]
fn the_server_outlives_the_threads_that_started_it() {
    let home = closed_folder();
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let cluster = std::thread::scope(|scope| scope.spawn(|| runtime().block_on(start(home.path()))).join().unwrap());
    assert_eq!(runtime().block_on(ask(&cluster.url(), "SELECT 'up' FROM pg_sleep(0.2)")), "up");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_server_stops_when_its_parent_is_killed() {
    Host::serve_if_asked().await;
    let home = closed_folder();
    let mut host = Host::spawn(&mut Host::command(&[], home.path()));
    host.url();
    assert!(has_pid_file(home.path()));
    drop(host);
    until(|| !has_pid_file(home.path())).await;
}

#[tokio::test]
async fn a_start_waits_for_an_orphan_that_is_still_shutting_down() {
    Host::serve_if_asked().await;
    let home = closed_folder();
    let mut host = Host::spawn(&mut Host::command(&[], home.path()));
    let url = host.url();
    save_note(&url).await;
    // A paused backend holds up the orphan's shutdown.
    let client = connect(&url).await;
    let backend: i32 = client.query_one("SELECT pg_backend_pid()", &[]).await.unwrap().get(0);
    send(backend.cast_unsigned(), Signal::SIGSTOP);
    drop(host);
    let resume = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        send(backend.cast_unsigned(), Signal::SIGCONT);
    };
    let (cluster, ()) = tokio::join!(try_start(home.path(), Options::default()), resume);
    assert_note_kept(&cluster.unwrap().url()).await;
}

#[tokio::test]
async fn a_killed_server_is_noticed_and_recovers_though_its_pid_was_reused() {
    let home = closed_folder();
    let cluster = start(home.path()).await;
    save_note(&cluster.url()).await;
    let pid = cluster.pid();
    send(pid, Signal::SIGKILL);
    let line = cluster.exited().await.to_string();
    assert!(line.starts_with("PostgreSQL stopped") && line.contains("SIGKILL"), "{line}");
    cluster.stop().await;
    until(|| fs::File::open(home.path().join("postgres.lock")).unwrap().try_lock().is_ok()).await;

    let mut bystander = Command::new("sleep").arg("120").process_group(0).spawn().unwrap();
    for name in ["postmaster.pid", ".s.PGSQL.5432.lock"] {
        let path = home.path().join("postgres").join(name);
        let text = fs::read_to_string(&path).unwrap();
        fs::write(path, text.replacen(&pid.to_string(), &bystander.id().to_string(), 1)).unwrap();
    }
    assert_note_kept(&start(home.path()).await.url()).await;
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[tokio::test]
async fn an_interrupted_first_start_is_begun_again() {
    Host::serve_if_asked().await;
    let home = closed_folder();
    let host = Host::spawn(&mut Host::command(&[], home.path()));
    until(|| unfinished(home.path()).iter().any(|path| path.join("global/pg_control").exists())).await;
    drop(host);
    assert!(!home.path().join("postgres").exists());

    save_note(&start(home.path()).await.url()).await;
    assert_note_kept(&start(home.path()).await.url()).await;
    assert!(unfinished(home.path()).is_empty());
}

#[tokio::test]
async fn an_orphan_that_nothing_told_to_stop_is_shut_down_cleanly() {
    let home = closed_folder();
    let (dir, programs) = (DataDir::open(&home).unwrap(), Programs::find_or_fetch().await.unwrap());
    let orphan = Cluster::start(&dir, &programs, Options::default()).await.unwrap();
    save_note(&orphan.url()).await;
    let cluster = Cluster::start(&dir, &programs, Options::default()).await.unwrap();
    assert!(orphan.exited().await.to_string().contains("exit status: 0"));
    assert_note_kept(&cluster.url()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_started_by_hand_is_left_alone() {
    let home = closed_folder();
    start(home.path()).await.stop().await;
    let folder = home.path().join("postgres");
    let mut by_hand = Command::new("sleep").arg("120").current_dir(&folder).spawn().unwrap();
    fs::write(folder.join("postmaster.pid"), format!("{}\n", by_hand.id())).unwrap();
    let outcome = try_start(home.path(), Options::default()).await;
    by_hand.kill().unwrap();
    by_hand.wait().unwrap();
    assert!(outcome.unwrap_err().to_string().contains("that ctxstore did not start"));
    assert!(has_pid_file(home.path()));
}
