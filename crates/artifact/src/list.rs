//! Pages of artifacts and of versions. A page costs the same wherever it starts.

use ctxstore_platform::{Read, Result, Scope, check, db::Param, page};
use ctxstore_proto::{
    artifact::{self as pb, ArtifactVersion},
    common::Encoding,
};
use prost::Message;

use crate::{
    address::{Address, MAX_NAME_BYTES},
    store::{ARTIFACT_ID, Store, owner},
    version::Version,
};

struct Shape {
    size: i64,
    names_only: bool,
    encoding: Encoding,
}

impl Shape {
    fn new(page_size: i32, names_only: bool, encoding: i32) -> Result<Self> {
        Ok(Self { size: check::page_size(page_size, 1000, 5000)?, names_only, encoding: check::encoding(encoding)? })
    }
}

impl Store {
    pub async fn list(
        &self,
        scope: &Scope<Read>,
        request: &pb::ListArtifactsRequest,
    ) -> Result<pb::ListArtifactsResponse> {
        let shape = Shape::new(request.page_size, request.names_only, request.encoding)?;
        let prefix = check::name("prefix", &request.prefix, MAX_NAME_BYTES)?;
        let query = ("artifacts", scope.app(), scope.user(), &request.session, request.all_sessions, prefix);
        let (session, name): (String, String) = page::position(&query, &request.page_token)?.unwrap_or_default();
        for text in [&session, &name] {
            check::name("page_token", text, usize::MAX)?;
        }

        let latest = |condition: &str| {
            format!(
                "(SELECT session, name, v.* FROM ctx_artifact.artifacts,
                    LATERAL (SELECT * FROM ctx_artifact.live WHERE artifact = id ORDER BY version DESC LIMIT 1) v
                  WHERE owner = $1 AND starts_with(name, $4) AND {condition} ORDER BY session, name LIMIT {})",
                shape.size + 1
            )
        };
        let (rows, order, session) = if request.all_sessions {
            (latest("(session, name) > ($2, $3)"), "session, name", &session)
        } else {
            let (own, users) =
                (latest("session = $2 AND $2 <> '' AND name > $3"), latest("session = '' AND name > $3"));
            (format!("{own} UNION ALL {users}"), "name", &request.session)
        };
        let (artifacts, more) =
            self.page(scope, &shape, &rows, order, &[&owner(scope), session, &name, &prefix]).await?;
        let token = artifacts.last().filter(|_| more).map(|last| page::token(&query, &(&last.session, &last.name)));
        Ok(pb::ListArtifactsResponse { artifacts, next_page_token: token.unwrap_or_default() })
    }

    pub async fn list_versions(
        &self,
        scope: &Scope<Read>,
        Address { session, name }: &Address,
        request: &pb::ListArtifactVersionsRequest,
    ) -> Result<pb::ListArtifactVersionsResponse> {
        let shape = Shape::new(request.page_size, request.names_only, request.encoding)?;
        let query = ("versions", scope.app(), scope.user(), session, name);
        let after: i64 = page::position(&query, &request.page_token)?.unwrap_or(-1);
        let rows = format!(
            "SELECT $2 AS session, $3 AS name, * FROM ctx_artifact.live
             WHERE artifact = {ARTIFACT_ID} AND version > $4 ORDER BY version LIMIT {}",
            shape.size + 1
        );
        let (versions, more) =
            self.page(scope, &shape, &rows, "version", &[&owner(scope), session, name, &after]).await?;
        let token = versions.last().filter(|_| more).map(|last| page::token(&query, &last.version));
        Ok(pb::ListArtifactVersionsResponse { versions, next_page_token: token.unwrap_or_default() })
    }

    /// As many of `rows` as fit a reply, and whether more follow. Metadata that cannot fit is not even fetched.
    async fn page(
        &self,
        scope: &Scope<Read>,
        shape: &Shape,
        rows: &str,
        order: &str,
        params: &[&dyn Param],
    ) -> Result<(Vec<ArtifactVersion>, bool)> {
        let (columns, weight) =
            if shape.names_only { ("session, name, version", "0") } else { ("*", "octet_length(details)") };
        let sql = format!(
            "SELECT * FROM (
               SELECT {columns}, lead(true, 1, false) OVER w AS more, sum({weight}) OVER w AS weight
               FROM ({rows}) candidates WINDOW w AS (ORDER BY {order})) weighed
             WHERE weight <= {} ORDER BY {order} LIMIT {}",
            page::BUDGET_BYTES,
            shape.size
        );
        let (mut items, mut bytes, mut more) = (Vec::new(), 0, false);
        for row in self.db.query(&sql, params).await? {
            let (session, name) = (row.get("session"), row.get("name"));
            let item = if shape.names_only {
                ArtifactVersion { session, name, version: row.get("version"), ..ArtifactVersion::default() }
            } else {
                let version = Version::from_row(&self.platform, scope, Address { session, name }, &row)?;
                version.into_wire(scope, shape.encoding)?
            };
            bytes += item.encoded_len();
            if bytes > page::BUDGET_BYTES {
                break;
            }
            items.push(item);
            more = row.get("more");
        }
        Ok((items, more))
    }
}
