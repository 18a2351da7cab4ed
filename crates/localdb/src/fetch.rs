//! Fetches a build of PostgreSQL into the cache folder, where it appears whole and checked or not at all.

use std::env::consts::ARCH;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use flate2::read::GzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Client, Response};

use crate::Programs;
use crate::data_dir::open_private;
use crate::error::{Context, Result, bail, blocking};
use crate::programs::first_number;

pub(crate) const RELEASES: &str = "https://github.com/theseus-rs/postgresql-binaries/releases/download";
pub(crate) const DEFAULT_MAJOR: u32 = 18;
/// The older ones are for data folders whose PostgreSQL has been uninstalled.
const VERSIONS: [&str; 4] = ["15.19.0", "16.15.1", "17.11.0", "18.6.0"];
/// Several times any real archive.
const MAX_BYTES: usize = 512 << 20;

const SYSTEM: &str = if cfg!(target_os = "macos") {
    "apple-darwin"
} else if cfg!(target_env = "musl") {
    "unknown-linux-musl"
} else {
    "unknown-linux-gnu"
};

/// The version to fetch, and the name of both its archive and the one folder in that.
pub(crate) fn release(major: u32) -> Result<(&'static str, String)> {
    let Some(version) = VERSIONS.into_iter().find(|version| first_number(version) == Some(major)) else {
        bail!("no download is known for PostgreSQL {major}");
    };
    Ok((version, format!("postgresql-{version}-{ARCH}-{SYSTEM}")))
}

pub(crate) async fn fetch(mirror: &str, cache: &Path, major: Option<u32>) -> Result<Programs> {
    let (version, name) = release(major.unwrap_or(DEFAULT_MAJOR))?;
    let home = cache.join(&name);
    let staging = cache.join("unpacking");
    DirBuilder::new().recursive(true).mode(0o700).create(cache).or_cannot_at("create", cache)?;
    let lock = open_private(&cache.join("fetch.lock"))?;
    let lock = blocking(move || lock.lock().map(|()| lock).or_cannot("lock the cache folder")).await?;

    // Another process may have fetched it while this one waited for the lock.
    let archive = if home.exists() {
        None
    } else {
        eprintln!("Fetching PostgreSQL {version} into {} (first run only)", cache.display());
        Some(download(&format!("{}/{version}/{name}.tar.gz", mirror.trim_end_matches('/'))).await?)
    };
    blocking(move || {
        let _lock = lock;
        if let Some(archive) = archive {
            let _ = fs::remove_dir_all(&staging);
            tar::Archive::new(GzDecoder::new(&*archive)).unpack(&staging).or_cannot_at("unpack into", &staging)?;
            sync_tree(&staging).or_cannot_at("write", &staging)?;
            fs::rename(staging.join(&name), &home).or_cannot(&format!("take {name} from the archive"))?;
            let _ = fs::remove_dir_all(&staging);
        }
        Programs::inspect(&home.join("bin"), major)
    })
    .await
}

/// Downloads an archive and checks it against the checksum published beside it.
async fn download(url: &str) -> Result<Vec<u8>> {
    let client = Client::builder().connect_timeout(Duration::from_secs(10)).read_timeout(Duration::from_secs(30));
    let client = client.build().or_cannot("set up HTTPS")?;
    let published = get(&client, &format!("{url}.sha256"), false).await?;
    let archive = get(&client, url, true).await?;
    let actual = hex::encode(digest(&SHA256, &archive));
    if !String::from_utf8_lossy(&published).split_whitespace().any(|word| word.eq_ignore_ascii_case(&actual)) {
        bail!("the archive does not match its published SHA-256 checksum");
    }
    Ok(archive)
}

async fn get(client: &Client, url: &str, show_progress: bool) -> Result<Vec<u8>> {
    let request = client.get(url).build().or_cannot("use CTXSTORE_POSTGRES_MIRROR as a URL")?;
    // The built request has the mirror's password, if any, in a header and no longer in its URL.
    let action = format!("download {}", request.url());
    let response = client.execute(request).await.and_then(Response::error_for_status);
    let mut response = response.map_err(reqwest::Error::without_url).or_cannot(&action)?;
    let progress = match response.content_length() {
        Some(length) if show_progress => progress_bar(length),
        _ => ProgressBar::hidden(),
    };
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.or_cannot(&action)? {
        if body.len() + chunk.len() > MAX_BYTES {
            bail!("cannot {action}: it is larger than {} MiB", MAX_BYTES >> 20);
        }
        body.extend_from_slice(&chunk);
        progress.inc(chunk.len() as u64);
    }
    Ok(body)
}

fn progress_bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left").expect("a valid template");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Without this, a power cut could leave empty files under the final name.
fn sync_tree(folder: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => sync_tree(&entry.path())?,
            kind if kind.is_file() => nix::unistd::fsync(fs::File::open(entry.path())?)?,
            _ => {}
        }
    }
    Ok(())
}
