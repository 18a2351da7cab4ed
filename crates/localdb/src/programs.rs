//! Finds PostgreSQL's programs, fetching them as a last resort.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Context, Error, Result, bail, blocking};
use crate::{fetch, process};

const OLDEST_MAJOR: u32 = 15;

/// Where packages put one folder for each version: its parent, the start of its name, and the programs within it.
const PACKAGE_FOLDERS: [(&str, &str, &str); 8] = [
    ("/usr/lib/postgresql", "", "bin"),                      // Debian, Ubuntu
    ("/usr", "pgsql-", "bin"),                               // RHEL, Fedora
    ("/usr/libexec", "postgresql", ""),                      // Alpine
    ("/usr/local", "pgsql", "bin"),                          // built from source
    ("/opt/homebrew/opt", "postgresql", "bin"),              // Homebrew on Apple silicon
    ("/usr/local/opt", "postgresql", "bin"),                 // Homebrew on Intel
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql", "bin"), // Homebrew on Linux
    ("/Applications/Postgres.app/Contents/Versions", "", "bin"),
];

/// The programs of one PostgreSQL installation.
#[derive(Clone, Debug)]
pub struct Programs {
    bin: PathBuf,
    major: u32,
}

impl Programs {
    /// Uses the folder named by `CTXSTORE_POSTGRES_BIN`, or an installed PostgreSQL 15 or later, or else fetches one
    /// into the user's cache folder, from `CTXSTORE_POSTGRES_MIRROR` if that is set.
    pub async fn find_or_fetch() -> Result<Self> {
        Self::of_major(None).await
    }

    pub(crate) async fn of_major(major: Option<u32>) -> Result<Self> {
        blocking(|| Ok(Sources::from_env())).await?.resolve(major).await
    }

    /// The path of a program such as `pg_dump`.
    pub fn path(&self, program: &str) -> PathBuf {
        self.bin.join(program)
    }

    pub fn major(&self) -> u32 {
        self.major
    }

    /// Checks that a folder holds a server that runs here and is of the wanted version.
    pub(crate) fn inspect(bin: &Path, wanted: Option<u32>) -> Result<Self> {
        let postgres = bin.join("postgres");
        // A link on the PATH leads to the folder that has all the other programs.
        let postgres = postgres.canonicalize().or_cannot_at("find", &postgres)?;
        let bin = postgres.parent().unwrap_or(bin).to_owned();
        let shown = bin.display();
        if !bin.join("initdb").is_file() {
            bail!("{shown} has no initdb");
        }
        let version = process::run(process::command(&postgres).arg("--version"))?;
        match (first_number(&version), wanted) {
            (None, _) => bail!("{} does not report a version", postgres.display()),
            (Some(major), Some(wanted)) if major != wanted => {
                bail!("{shown} holds PostgreSQL {major}, but the data folder was made by PostgreSQL {wanted}")
            }
            (Some(major @ ..OLDEST_MAJOR), _) => {
                bail!("{shown} holds PostgreSQL {major}, but {OLDEST_MAJOR} or later is needed")
            }
            (Some(major), _) => Ok(Self { bin, major }),
        }
    }
}

/// Every place that programs may come from, in order of preference.
#[derive(Clone)]
struct Sources {
    chosen: Option<PathBuf>,
    installed: Vec<PathBuf>,
    cache: Option<PathBuf>,
    mirror: String,
}

impl Sources {
    fn from_env() -> Self {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
        // A relative entry would run whatever the current folder holds.
        let mut installed: Vec<_> =
            env::split_paths(&setting("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect();
        let pg_config = installed.iter().map(|folder| folder.join("pg_config")).find(|path| path.is_file());
        let bindir = pg_config.and_then(|path| process::run(process::command(&path).arg("--bindir")).ok());
        installed.extend(bindir.map(|line| PathBuf::from(line.trim_end())));
        for (parent, prefix, bin) in PACKAGE_FOLDERS {
            installed.extend(newest_first(Path::new(parent), prefix, bin));
        }
        Self {
            chosen: setting("CTXSTORE_POSTGRES_BIN").map(PathBuf::from),
            installed,
            cache: dirs::cache_dir().map(|cache| cache.join("ctxstore")),
            mirror: setting("CTXSTORE_POSTGRES_MIRROR").map_or(fetch::RELEASES.into(), |url| url.display().to_string()),
        }
    }

    async fn resolve(self, major: Option<u32>) -> Result<Programs> {
        let sources = self.clone();
        if let Some(found) = blocking(move || sources.find(major)).await? {
            return Ok(found);
        }
        let fetched = match &self.cache {
            Some(cache) => fetch::fetch(&self.mirror, cache, major).await,
            None => Err(Error::new("this user has no cache folder")),
        };
        fetched.map_err(|cause| {
            let (version, apt, brew) = match major {
                Some(major) => (format!("{major}, which made the data folder"), format!("-{major}"), major),
                None => (format!("{OLDEST_MAJOR} or later"), String::new(), fetch::DEFAULT_MAJOR),
            };
            Error::new(format!(
                "install PostgreSQL {version} (apt install postgresql{apt}, dnf install postgresql-server or \
                 brew install postgresql@{brew}) or set CTXSTORE_POSTGRES_BIN: none was found, and fetching one \
                 failed: {cause}"
            ))
        })
    }

    fn find(&self, major: Option<u32>) -> Result<Option<Programs>> {
        if let Some(bin) = &self.chosen {
            return Programs::inspect(bin, major).map(Some).or_cannot("use CTXSTORE_POSTGRES_BIN");
        }
        let fetched = self.cache.iter().flat_map(|cache| newest_first(cache, "postgresql-", "bin"));
        Ok(self.installed.iter().cloned().chain(fetched).find_map(|bin| Programs::inspect(&bin, major).ok()))
    }
}

fn newest_first(parent: &Path, prefix: &str, bin: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|n| n.starts_with(prefix)).collect();
    names.sort_by_key(|name| Reverse(first_number(name)));
    names.iter().map(|name| parent.join(name).join(bin)).collect()
}

pub(crate) fn first_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

#[cfg(test)]
mod tests;
