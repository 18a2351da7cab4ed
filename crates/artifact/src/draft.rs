//! A save before its content: checked, placed under the app's policy, and given its lifetime.

use std::{collections::BTreeMap, time::SystemTime};

use bytes::Bytes;
use ctxstore_json::{Json, Limits, Object, value::to_tree};
use ctxstore_platform::{Error, Result, Scope, Write, check, record::Step};
use ctxstore_policy::{self as policy, AppPolicy, ArtifactItem, Category, Item, Ttl};
use ctxstore_proto::{
    artifact::{Kind, Retention, SaveArtifactRequest, save_artifact_request::Content},
    common::Encoding,
};
use ctxstore_redact::{Outcome, Redactor, Role};
use serde_json::value::RawValue;

use crate::{
    address::{Address, Reference},
    version::{Details, OCTET_STREAM, Version},
};

const MAX_MIME_TYPE_BYTES: usize = 255;
const MAX_DISPLAY_NAME_BYTES: usize = 4 << 10;
const MAX_URI_BYTES: usize = 16 << 10;
const MAX_METADATA_BYTES: usize = 512 << 10;

pub struct Draft {
    /// Its number, size, checksum and times are filled in as they become known.
    pub version: Version,
    /// The number and creation time are given already.
    pub imported: bool,
    pub ttl: Option<Ttl>,
    pub max_versions: Option<u32>,
    /// The category's rules for text.
    pub redactor: Option<Redactor>,
    /// What screening has done so far. Its `seal` is for the details.
    pub screened: Outcome,
    pub request_id: String,
    /// What the caller says that the content's SHA-256 is.
    pub checksums: Vec<Vec<u8>>,
    pub tombstone_if_empty: bool,
}

impl Draft {
    /// Also returns the content that came with the request.
    pub fn new(
        policy: &AppPolicy,
        scope: &Scope<Write>,
        mut request: SaveArtifactRequest,
        step: &mut Step,
    ) -> Result<(Self, Bytes)> {
        let address = Address::new(&request.session, &request.name)?;
        step.name(&address.name);
        let mut details = Details::default();
        let (kind, content) = match request.content.take() {
            Some(Content::Text(text)) => (Kind::Text, text.into()),
            Some(Content::TextJson(json)) => (Kind::TextJson, json.into()),
            Some(Content::Data(data)) => (Kind::Bytes, data),
            Some(Content::Uri(uri)) if !uri.is_empty() => {
                details.reference =
                    Reference::parse(scope, &request.session, check::name("uri", &uri, MAX_URI_BYTES)?)?;
                if details.reference.is_none() {
                    details.uri = uri;
                }
                (Kind::Pointer, Bytes::new())
            }
            _ => return Err(Error::invalid("content", "give text, data or a uri")),
        };
        let mime_type = match check::name("mime_type", &request.mime_type, MAX_MIME_TYPE_BYTES)? {
            _ if details.reference.is_some() => "",
            "" if matches!(kind, Kind::Text | Kind::TextJson) => "text/plain",
            given => given,
        };
        if request.display_name.len() > MAX_DISPLAY_NAME_BYTES {
            return Err(Error::too_large("display_name", "4 KiB"));
        }
        details.display_name.clone_from(&request.display_name);

        let metadata = metadata(&request)?;
        let (retention, ttl) = asked_lifetime(&request, &address)?;
        let in_metadata = metadata.get("category").and_then(Json::as_text).unwrap_or_default();
        let item = ArtifactItem {
            name: &address.name,
            user_scoped: address.session.is_empty(),
            category: if request.category.is_empty() { &in_metadata } else { &request.category },
            sensitive: request.sensitive,
            explicit_retention: retention != Retention::Unspecified || ttl.is_some(),
        };
        let category = step.place(policy, &Item::Artifact(item))?;
        let (retention, ttl) = lifetime(policy, category, retention, ttl);
        let asked_cap =
            u32::try_from(request.max_versions).map_err(|_| Error::invalid("max_versions", "must not be negative"))?;
        let cap = category.and_then(|category| category.max_versions).or(policy.artifacts.max_versions);
        let screened = screen(policy.redactor(), &mut details, metadata)?;

        let mut draft = Self {
            imported: false,
            ttl,
            max_versions: cap.into_iter().chain((asked_cap > 0).then_some(asked_cap)).min(),
            redactor: category.and_then(|category| category.redactor.clone()),
            screened,
            request_id: check::name("request_id", &request.request_id, check::MAX_ID_BYTES)?.into(),
            checksums: Vec::new(),
            tombstone_if_empty: check::encoding(request.encoding)? == Encoding::AdkPython
                && (kind, mime_type, details.display_name.as_str()) == (Kind::Bytes, OCTET_STREAM, ""),
            version: Version {
                address,
                number: 0,
                kind,
                size: 0,
                sha256: Vec::new(),
                mime_type: mime_type.into(),
                details,
                category: category.map(|category| category.name.clone()).unwrap_or_default(),
                sensitive: request.sensitive || category.is_some_and(|category| category.sensitive),
                retention,
                create_time: SystemTime::UNIX_EPOCH,
                expire_time: None,
                idle_seconds: None,
            },
        };
        draft.expect_checksum(&request.sha256)?;
        Ok((draft, content))
    }

    pub fn expect_checksum(&mut self, hex: &str) -> Result<()> {
        if !hex.is_empty() {
            let checksum = hex::decode(hex).ok().filter(|bytes| bytes.len() == 32);
            self.checksums.push(checksum.ok_or_else(|| Error::invalid("sha256", "must be 64 hex digits"))?);
        }
        Ok(())
    }
}

fn metadata(request: &SaveArtifactRequest) -> Result<Object<'_>> {
    let mut limits = Limits::default();
    let sent = request.metadata.iter().map(|(key, value)| key.len() + prost::Message::encoded_len(value));
    // Spaces and escapes may make it longer as sent than as stored, but not by this much.
    if sent.sum::<usize>() + request.metadata_json.len() > 8 * MAX_METADATA_BYTES {
        return Err(metadata_too_large());
    }
    let object = match request.metadata_json.as_str() {
        "" => Object::new(),
        json => match Json::parse_within(json, &mut limits).map_err(|e| Error::invalid("metadata_json", e))? {
            Json::Object(object) => object,
            _ => return Err(Error::invalid("metadata_json", "must be a JSON object")),
        },
    };
    let mut members: Vec<_> = object.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
    // Sorted, so that a retry stores the same text.
    for (key, value) in request.metadata.iter().collect::<BTreeMap<_, _>>() {
        members.push((key.as_str().into(), to_tree(value, &mut limits).map_err(|e| Error::invalid("metadata", e))?));
    }
    Ok(members.into_iter().collect())
}

fn metadata_too_large() -> Error {
    Error::too_large("metadata", "512 KiB")
}

/// Programs read these back, so they are screened as state is.
fn screen(redactor: &Redactor, details: &mut Details, metadata: Object<'_>) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for text in [&mut details.display_name, &mut details.uri].into_iter().filter(|text| !text.is_empty()) {
        let mut value = Json::from(std::mem::take(text));
        outcome.merge(redactor.json(&mut value, Role::Data)?);
        *text = value.as_text().unwrap_or_default().into_owned();
    }
    if !metadata.is_empty() {
        let mut metadata = Json::Object(metadata);
        outcome.merge(redactor.json(&mut metadata, Role::Data)?);
        let text = Some(metadata.to_string()).filter(|text| text.len() <= MAX_METADATA_BYTES);
        details.metadata = Some(RawValue::from_string(text.ok_or_else(metadata_too_large)?).map_err(Error::internal)?);
    }
    Ok(outcome)
}

fn asked_lifetime(request: &SaveArtifactRequest, address: &Address) -> Result<(Retention, Option<Ttl>)> {
    match (request.retention.try_into(), check::ttl("ttl", request.ttl)?) {
        (Err(_), _) => Err(Error::invalid("retention", "is not one that this server knows")),
        (Ok(Retention::Session), _) if address.session.is_empty() => {
            Err(Error::invalid("retention", "an artifact of the user has no session to end with"))
        }
        (Ok(Retention::UserManaged), Some(_)) => Err(Error::invalid("ttl", "a user-managed artifact does not expire")),
        (Ok(retention), ttl) => Ok((retention, ttl)),
    }
}

/// The category decides, then the caller, then the app.
fn lifetime(
    policy: &AppPolicy,
    category: Option<&Category>,
    retention: Retention,
    ttl: Option<Ttl>,
) -> (Retention, Option<Ttl>) {
    match category.and_then(|category| category.retention) {
        Some(policy::Retention::Session | policy::Retention::Invocation) => (Retention::Session, None),
        Some(policy::Retention::UserManaged) => (Retention::UserManaged, None),
        Some(policy::Retention::Duration(ttl)) => (Retention::Unspecified, Some(ttl)),
        None if retention == Retention::Unspecified => (retention, ttl.or(policy.artifacts.ttl)),
        None => (retention, ttl),
    }
}
