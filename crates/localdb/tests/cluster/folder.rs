use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ctxstore_localdb::DataDir;

use crate::support::*;

fn refusal(path: &Path) -> String {
    DataDir::open(path).unwrap_err().to_string()
}

#[test]
fn a_second_copy_is_refused_until_the_first_has_gone() {
    let home = closed_folder();
    let path = home.path().join("line\nbreak/data");
    let first = DataDir::open(&path).unwrap();
    assert_eq!(mode(first.path()), 0o700);
    let line = refusal(&path);
    assert!(line.starts_with("another ctxstore is already using") && !line.contains('\n'), "{line}");
    drop(first);
    DataDir::open(&path).unwrap();
}

#[test]
fn an_empty_or_earlier_folder_is_closed_but_a_shared_one_is_left_alone() {
    let home = closed_folder();
    for _ in ["empty", "used before"] {
        fs::set_permissions(&home, Permissions::from_mode(0o755)).unwrap();
        assert_eq!(mode(DataDir::open(&home).unwrap().path()), 0o700);
    }

    let shared = closed_folder();
    fs::write(shared.path().join("index.html"), "").unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o755)).unwrap();
    assert!(refusal(shared.path()).contains("choose a new or empty folder"));
    assert_eq!(mode(shared.path()), 0o755);
    assert!(refusal(&shared.path().join("index.html")).starts_with("cannot create the data folder"));
}

#[tokio::test]
async fn odd_paths_and_environments_work_for_both_kinds_of_client() {
    Host::serve_if_asked().await;
    let home = closed_folder();
    let programs = ctxstore_localdb::Programs::find_or_fetch().await.unwrap();
    let mut previous = None;
    for name in ["ü 'a\"$b+%41?#@:".to_owned(), "a,b".to_owned(), "長い名前 ".repeat(15)] {
        if let Some(previous) = previous.replace(home.path().join(&name)) {
            fs::rename(previous, home.path().join(&name)).unwrap();
        }
        let mut command = Host::command(&[], Path::new(&name));
        command.current_dir(&home).envs([("LC_ALL", "tr_TR.nonsense"), ("TZ", "Nowhere/Land"), ("PGPORT", "x")]);
        command.envs([("PGDATA", "/nowhere"), ("PGCLIENTENCODING", "SJIS"), ("PGOPTIONS", "-c nonsense=1")]);
        let mut host = Host::spawn(&mut command);
        let url = host.url();
        if name.starts_with('ü') {
            save_note(&url).await;
        }
        let output = psql(&programs, &url, "SELECT note FROM notes").output().unwrap();
        assert_eq!(output.stdout, b"kept\n", "{output:?}");
        assert!(host.ctrl_c());
    }
    assert_eq!(mode(home.path()), 0o700);
}

/// Only root can act as other users; anyone else is already the ordinary user.
#[cfg(target_os = "linux")]
mod users {
    use std::os::unix::fs::{MetadataExt, chown};
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use nix::unistd::geteuid;

    use super::*;

    const NOBODY: u32 = 65534;

    #[tokio::test]
    async fn an_ordinary_user_can_run_it() {
        Host::serve_if_asked().await;
        let home = closed_folder();
        // This path reaches the test program even if it was built in a closed folder.
        let mut command = Host::configure(Command::new("/proc/self/exe"), &home.path().join("data"));
        if geteuid().is_root() {
            chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
            assert!(refusal(home.path()).contains("belongs to user 65534"));
            command.uid(NOBODY).gid(NOBODY).env("XDG_CACHE_HOME", home.path());
        }
        let mut host = Host::spawn(&mut command);
        save_note(&host.url()).await;
        drop(host);
        let mut host = Host::spawn(&mut command);
        assert_note_kept(&host.url()).await;
        assert!(host.ctrl_c());
    }

    #[tokio::test]
    async fn it_needs_no_more_capabilities_than_a_default_container_has() {
        Host::serve_if_asked().await;
        let home = closed_folder();
        let docker = "--bounding-set=-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap";
        let (wrapper, kept) = if geteuid().is_root() { (&["setpriv", docker][..], 2) } else { (&[][..], 0) };
        let mut host = Host::spawn(&mut Host::command(wrapper, home.path()));
        let url = host.url();
        save_note(&url).await;
        let status = ask(&url, "SELECT pg_read_file('/proc/self/status')").await;
        assert!(status.contains(&format!("CapPrm:\t{kept:016x}")), "{status}");
        assert!(host.ctrl_c());
    }

    #[tokio::test]
    async fn other_users_reach_neither_the_socket_nor_the_files() {
        let home = closed_folder();
        fs::set_permissions(&home, Permissions::from_mode(0o755)).unwrap();
        let cluster = start(&home.path().join("data")).await;
        let folder = home.path().join("data/postgres");
        for path in [folder.parent().unwrap(), &folder, &folder.join(".s.PGSQL.5432")] {
            assert_eq!(mode(path), 0o700, "{path:?}");
        }
        if geteuid().is_root() {
            let server = folder.metadata().unwrap().uid();
            assert!(![0, NOBODY].contains(&server));
            for user in [NOBODY, server] {
                let mut read = Command::new("cat");
                read.arg(folder.join("PG_VERSION")).env("LC_ALL", "C");
                for mut command in [read, psql(cluster.programs(), &cluster.url(), "SELECT 1")] {
                    let output = command.uid(user).gid(user).output().unwrap();
                    assert!(String::from_utf8_lossy(&output.stderr).contains("Permission denied"), "{output:?}");
                }
            }
        }
    }
}
