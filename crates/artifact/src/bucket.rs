//! From settings to an `ObjectStore`.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use ctxstore_platform::Settings;
use object_store::{
    ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    local::LocalFileSystem,
    path::Path,
    prefix::PrefixStore,
};
use url::Url;

const SETTING: &str = "CTXSTORE_ARTIFACT_STORE";
const FORMS: &str = "give file:///folder or s3://bucket/prefix";
const OPT_IN: &str = "CTXSTORE_AWS_WORKLOAD_IDENTITY";
/// All objects go under this, so the given folder or prefix may hold other things.
const ROOT: &str = "blobs";

pub(crate) enum Location {
    Folder(PathBuf),
    Bucket { builder: Box<AmazonS3Builder>, prefix: Path },
}

/// The object store that `settings` name, set up as the service has it. For measuring the store on its own.
pub fn object_store(mut settings: Settings) -> anyhow::Result<Arc<dyn ObjectStore>> {
    let location = Location::read(&mut settings);
    settings.finish()?;
    location.context("the settings are incomplete")?.open()
}

impl Location {
    /// `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let text: String = settings.required(SETTING, FORMS)?;
        let location = Url::parse(&text).ok().and_then(|url| match url.scheme() {
            "file" => Some(Self::Folder(url.to_file_path().ok()?.join(ROOT))),
            "s3" if url.username().is_empty() && url.port().is_none() && url.query().is_none() => {
                let (bucket, prefix) = (url.host_str()?, Path::from_url_path(url.path()).ok()?);
                Some(Self::Bucket { builder: Box::new(s3(settings).with_bucket_name(bucket)), prefix })
            }
            _ => None,
        });
        if location.is_none() {
            settings.problem(SETTING, FORMS);
        }
        location
    }

    pub fn open(&self) -> anyhow::Result<Arc<dyn ObjectStore>> {
        Ok(match self {
            Self::Folder(folder) => {
                let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
                created.with_context(|| format!("{SETTING}: cannot create {}", folder.display()))?;
                for parent in folder.ancestors().skip(1).take(2) {
                    // A parent that cannot be opened was not made just now.
                    std::fs::File::open(parent).map_or(Ok(()), |parent| parent.sync_all())?;
                }
                Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))
            }
            Self::Bucket { builder, prefix } => {
                let bucket = builder.clone().build().context("the AWS_* settings")?;
                Arc::new(PrefixStore::new(bucket, Path::from_iter(prefix.parts().chain([ROOT.into()]))))
            }
        })
    }
}

fn s3(settings: &mut Settings) -> AmazonS3Builder {
    // The library would keep trying for three minutes, long after a caller has given up.
    let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(15), ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_retry(retry);
    // Named here as well, since they may be set only as `*_FILE`.
    let secrets = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(String::from);
    for name in settings.names("AWS_").into_iter().chain(secrets) {
        if let Ok(key) = name.to_ascii_lowercase().parse::<Key>()
            && let Some(value) = settings.optional::<String>(&name)
        {
            builder = builder.with_config(key, value);
        }
    }

    let endpoint = builder.get_config_value(&Key::S3Endpoint).or_else(|| builder.get_config_value(&Key::Endpoint));
    match endpoint.as_deref().map(Url::parse) {
        None => {}
        Some(Ok(url)) if url.scheme() == "https" => {}
        Some(Ok(url)) if url.scheme() == "http" => builder = builder.with_allow_http(true),
        Some(_) => settings.problem("AWS_ENDPOINT_URL", "must start with https:// or http://"),
    }

    // Without keys the library would ask the cloud's metadata address for some.
    let keys = [Key::AccessKeyId, Key::SecretAccessKey].iter().all(|key| builder.get_config_value(key).is_some());
    if !settings.or(OPT_IN, false) && !keys {
        let advice = format!("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {OPT_IN}=true");
        settings.problem(SETTING, advice);
    }
    builder
}
