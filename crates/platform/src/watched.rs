//! Settings that follow their files, so that keys and certificates change without a restart.
//!
//! The files are read by path once a second, which works for any way of replacing them, Kubernetes' swap of a
//! symbolic link included. A change that does not parse is logged, and the last good value stays.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use arc_swap::{ArcSwap, Guard};

use crate::Settings;

const INTERVAL: Duration = Duration::from_secs(1);
/// A change counts once it has stayed this long, so that a file is not taken while it is being written.
const SETTLE: Duration = Duration::from_millis(100);

pub(crate) struct Watched<T>(Arc<ArcSwap<T>>);

/// Problems, each with the setting that it is about.
pub(crate) type Parsed<T> = Result<T, Vec<(&'static str, String)>>;

enum Source {
    Fixed(String),
    File(&'static str, PathBuf),
}

impl<T: Send + Sync + 'static> Watched<T> {
    /// `parse` gets the text of each of `names`, which is empty for one that is not set.
    pub fn read<const N: usize>(
        settings: &mut Settings,
        names: [&'static str; N],
        parse: impl Fn(&[String; N]) -> Parsed<T> + Send + 'static,
    ) -> Option<Self> {
        let sources = names.map(|name| match settings.file(name) {
            Some(path) => Source::File(name, path),
            None => Source::Fixed(settings.text(name).unwrap_or_default()),
        });
        let texts = load(&sources);
        let value = texts.clone().and_then(|texts| parse(&texts));
        for (name, problem) in value.as_ref().err().into_iter().flatten() {
            let file = settings.file(name).map(|path| format!("{name}_FILE ({})", path.display()));
            settings.problem(file.as_deref().unwrap_or(name), problem);
        }
        let current = Arc::new(ArcSwap::from_pointee(value.ok()?));
        if sources.iter().any(|source| matches!(source, Source::File(..))) {
            let target = Arc::downgrade(&current);
            // A thread of its own, since a read can block, and a revocation must get through under any load.
            std::thread::spawn(move || follow(&target, names[0], &sources, texts, parse));
        }
        Some(Self(current))
    }

    pub fn get(&self) -> Guard<Arc<T>> {
        self.0.load()
    }
}

fn load<const N: usize>(sources: &[Source; N]) -> Parsed<[String; N]> {
    let mut texts = [const { String::new() }; N];
    for (text, source) in texts.iter_mut().zip(sources) {
        *text = match source {
            Source::Fixed(fixed) => fixed.clone(),
            Source::File(name, path) => {
                std::fs::read_to_string(path).map_err(|error| vec![(*name, format!("cannot be read: {error}"))])?
            }
        };
    }
    Ok(texts)
}

fn follow<T, const N: usize>(
    target: &Weak<ArcSwap<T>>,
    name: &str,
    sources: &[Source; N],
    mut last: Parsed<[String; N]>,
    parse: impl Fn(&[String; N]) -> Parsed<T>,
) {
    while let Some(target) = target.upgrade() {
        std::thread::sleep(INTERVAL);
        let texts = load(sources);
        if texts == last {
            continue;
        }
        std::thread::sleep(SETTLE);
        if texts != load(sources) {
            continue;
        }
        match texts.clone().and_then(|texts| parse(&texts)) {
            Ok(value) => {
                target.store(Arc::new(value));
                tracing::info!(setting = name, "reloaded");
            }
            Err(problems) => {
                for (setting, problem) in problems {
                    tracing::error!(setting, problem, "the changed file is not used; the last good one stays");
                }
            }
        }
        last = texts;
    }
}

/// Marks problems as those of one setting.
pub(crate) fn blame<T>(name: &'static str, parsed: Result<T, Vec<String>>) -> Parsed<T> {
    parsed.map_err(|problems| problems.into_iter().map(|problem| (name, problem)).collect())
}
