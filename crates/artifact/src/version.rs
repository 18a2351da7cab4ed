//! One version of an artifact, between its row and the wire.

use std::{collections::HashMap, time::SystemTime};

use ctxstore_json::{Json, value::from_tree};
use ctxstore_platform::{Error, Platform, Result, Scope, db::Row};
use ctxstore_proto::{
    artifact::{self as pb, Kind, Retention},
    common::{Encoding, Value},
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::address::{Address, Reference};

pub const OCTET_STREAM: &str = "application/octet-stream";

pub struct Version {
    pub address: Address,
    pub number: i64,
    pub kind: Kind,
    pub size: u64,
    pub sha256: Vec<u8>,
    pub mime_type: String,
    pub details: Details,
    pub category: String,
    pub sensitive: bool,
    pub retention: Retention,
    pub create_time: SystemTime,
    pub expire_time: Option<SystemTime>,
    /// Set if its lifetime counts from its last use.
    pub idle_seconds: Option<f64>,
}

/// What a caller says about a version in its own words, and so may need encrypting.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// A pointer's URI, unless it is a reference.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Box<RawValue>>,
}

impl Version {
    pub fn from_row<A>(platform: &Platform, scope: &Scope<A>, address: Address, row: &Row) -> Result<Self> {
        let details = platform.load(scope, row.get("details"))?;
        // The parser's message could quote the text.
        let mut details: Details = serde_json::from_str(&details).map_err(|_| Error::internal("damaged details"))?;
        details.reference = details.reference.map(|reference| reference.held_by(&address));
        Ok(Self {
            address,
            number: row.get("version"),
            kind: row.get::<_, i32>("kind").try_into().map_err(Error::internal)?,
            size: row.get::<_, i64>("size") as u64,
            sha256: row.get("sha256"),
            mime_type: row.get("mime_type"),
            details,
            category: row.get("category"),
            sensitive: row.get("sensitive"),
            retention: row.get::<_, i32>("retention").try_into().map_err(Error::internal)?,
            create_time: row.get("create_time"),
            expire_time: row.get("expire_time"),
            idle_seconds: row.get("idle_seconds"),
        })
    }

    pub fn into_wire<A>(self, scope: &Scope<A>, encoding: Encoding) -> Result<pb::ArtifactVersion> {
        let Details { display_name, uri, reference, metadata } = self.details;
        let (metadata, metadata_json) = match (metadata, encoding) {
            (None, _) => Default::default(),
            (Some(json), Encoding::Unspecified) => (values(json.get())?, String::new()),
            (Some(json), _) => (HashMap::new(), Box::<str>::from(json).into()),
        };
        Ok(pb::ArtifactVersion {
            canonical_uri: self.address.uri(scope, self.number),
            name: self.address.name,
            session: self.address.session,
            version: Some(self.number),
            kind: self.kind.into(),
            mime_type: self.mime_type,
            display_name,
            size: self.size as i64,
            sha256: hex::encode(self.sha256),
            uri: reference.map_or(uri, |reference| reference.uri(scope)),
            metadata,
            metadata_json,
            create_time: Some(self.create_time.into()),
            expire_time: self.expire_time.map(Into::into),
            retention: self.retention.into(),
            category: self.category,
            sensitive: self.sensitive,
        })
    }
}

fn values(object: &str) -> Result<HashMap<String, Value>> {
    let tree = Json::parse(object).map_err(Error::internal)?;
    let members = tree.as_object().into_iter().flat_map(|object| object.iter());
    Ok(members.map(|(key, value)| (key.decode().into_owned(), from_tree(value))).collect())
}
