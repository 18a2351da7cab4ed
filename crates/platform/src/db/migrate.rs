//! Numbered, checksummed migrations. `migrate` runs them; `serve` only checks them.

use anyhow::{bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};

use super::{Conn, Db};

/// The tables that every service has in its own schema, with `{schema}` for its name.
const SHARED: &[&str] = &[include_str!("../../migrations/1.sql")];

/// A service's migrations, oldest first. One that has been released never changes.
pub struct Schema(pub &'static [&'static str]);

struct Step {
    series: &'static str,
    version: i32,
    sql: String,
    checksum: Vec<u8>,
}

impl Schema {
    pub async fn migrate(&self, db: &Db) -> anyhow::Result<usize> {
        let schema = db.home().schema();
        let tx = db.begin().await?;
        // One lock for all services, since their schemas may share a database and its catalogue.
        tx.script(&format!(
            "SELECT pg_advisory_xact_lock(hashtext('ctxstore'), 0);
             CREATE SCHEMA IF NOT EXISTS {schema};
             CREATE TABLE IF NOT EXISTS {schema}.migrations (
               series text, version int, checksum bytea NOT NULL, applied timestamptz NOT NULL DEFAULT now(),
               PRIMARY KEY (series, version))"
        ))
        .await?;
        let pending = self.pending(&tx, schema).await?;
        for step in &pending {
            tx.script(&step.sql).await?;
            let record = format!("INSERT INTO {schema}.migrations VALUES ($1, $2, $3)");
            tx.execute(&record, &[&step.series, &step.version, &step.checksum]).await?;
        }
        tx.commit().await?;
        Ok(pending.len())
    }

    /// Versions newer than this release's are fine: they only add, so that a rolling upgrade works.
    pub async fn check(&self, db: &Db) -> anyhow::Result<()> {
        let (conn, schema) = (db.conn().await?, db.home().schema());
        let sql = "SELECT to_regclass($1) IS NOT NULL, current_setting('synchronous_commit'),
            current_setting('synchronous_standby_names') <> '', current_setting('default_transaction_isolation')";
        let row = conn.query_one(sql, &[&format!("{schema}.migrations")]).await?;
        let ready = row.get(0) && self.pending(&conn, schema).await?.is_empty();
        ensure!(ready, "the schema {schema} is missing or out of date; run `ctxstore migrate`");
        let (commit, has_standby, isolation): (&str, bool, &str) = (row.get(1), row.get(2), row.get(3));
        ensure!(
            !(commit == "off" || commit == "local" && has_standby),
            "synchronous_commit is {commit}, so acknowledged writes could be lost; turn it on for this role or database"
        );
        // A write that is one statement must see what was committed while it waited for a lock, such as an erasure.
        ensure!(
            isolation.starts_with("read "),
            "default_transaction_isolation is {isolation}; run ALTER ROLE CURRENT_USER SET \
             default_transaction_isolation = 'read committed' as this role"
        );
        Ok(())
    }

    async fn pending(&self, conn: &Conn, schema: &str) -> anyhow::Result<Vec<Step>> {
        let sql = "SELECT current_setting('server_version_num')::int >= 150000, current_setting('server_encoding')";
        let server = conn.query_one(sql, &[]).await?;
        ensure!(server.get::<_, bool>(0), "ctxstore needs PostgreSQL 15 or later");
        ensure!(server.get::<_, &str>(1) == "UTF8", "the database must be created with ENCODING 'UTF8'");

        let applied = conn.query(&format!("SELECT series, version, checksum FROM {schema}.migrations"), &[]).await?;
        let mut pending = Vec::new();
        for (series, files) in [("shared", SHARED), ("service", self.0)] {
            for (version, sql) in (1..).zip(files) {
                // A checkout on Windows must give the same checksum.
                let sql = sql.replace('\r', "").replace("{schema}", schema);
                let checksum = digest(&SHA256, sql.as_bytes()).as_ref().to_vec();
                match applied.iter().find(|row| (row.get(0), row.get(1)) == (series, version)) {
                    None => pending.push(Step { series, version, sql, checksum }),
                    Some(row) if row.get::<_, &[u8]>(2) == checksum => {}
                    Some(_) => bail!("{series} migration {version} of {schema} differs from the one that was applied"),
                }
            }
        }
        Ok(pending)
    }
}
