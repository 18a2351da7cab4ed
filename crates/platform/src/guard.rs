//! Applies the placement policy to a write, and encrypts what must not be stored in the clear.

use ctxstore_policy::{AppPolicy, Category, Item};
use ctxstore_redact::{KeyId, Keyring, is_sealed};

use crate::{Db, Error, Holdings, Platform, Result, Scope, Sweep, record::Step};

impl Step {
    /// Decides a write's category, notes the decision, and refuses the write if an enforced rule forbids it.
    pub fn place<'p>(&mut self, policy: &'p AppPolicy, item: &Item<'_>) -> Result<Option<&'p Category>> {
        self.placed(item);
        let decision = policy.place(item);
        if let Some(category) = decision.category {
            self.category(&category.name);
        }
        if let Some(violation) = &decision.violation {
            self.violation(violation.rule.name());
        }
        match decision.refusal() {
            Some(violation) => Err(Error::refused("POLICY_VIOLATION", violation.to_string())),
            None => Ok(decision.category),
        }
    }
}

impl From<ctxstore_redact::Refused> for Error {
    fn from(refused: ctxstore_redact::Refused) -> Self {
        Self::refused("SENSITIVE_CONTENT", format!("this app refuses content of the kind {}", refused.kind))
    }
}

/// Binds a value to its app, so that it does not open if it is copied to another. A user's and an app's keys are read
/// together, so the user is no part of it.
fn context(tenant: &str, app: &str) -> Vec<u8> {
    [tenant, app].join("\0").into_bytes()
}

impl Platform {
    /// The bytes to store for `json`, which is JSON text, so that it cannot look like an encrypted value.
    pub fn store<A>(&self, scope: &Scope<A>, json: String, seal: bool) -> Vec<u8> {
        if seal { self.keyring.seal(json.as_bytes(), &context(scope.tenant(), scope.app())) } else { json.into() }
    }

    /// The reverse of `store`.
    pub fn load<A>(&self, scope: &Scope<A>, mut stored: Vec<u8>) -> Result<String> {
        if is_sealed(&stored) {
            stored = self.keyring.open(&stored, &context(scope.tenant(), scope.app())).map_err(Error::internal)?;
        }
        String::from_utf8(stored).map_err(|_| Error::internal("a stored value is not UTF-8"))
    }

    /// Moves one column's encrypted values to the current key, and returns how many it moved. `table` is called `t`
    /// in `owner`, a subquery that gives the row's tenant and app.
    pub async fn reseal(&self, sweep: &Sweep, db: &Db, table: &str, column: &str, owner: &str) -> Result<i64> {
        const PAGES_AT_ONCE: i64 = 256;
        let size = "SELECT pg_relation_size($1::regclass) / current_setting('block_size')::int";
        let stale = format!(
            "SELECT t.ctid::text FROM {table} t, LATERAL ({owner}) o
             WHERE t.ctid >= format('(%s,0)', $2)::tid AND t.ctid < format('(%s,0)', $3)::tid
               AND substring(t.{column} for 1) = '\\x00' AND substring(t.{column} for length($1)) <> $1"
        );
        let read =
            format!("SELECT {column}, o.* FROM {table} t, LATERAL ({owner}) o WHERE t.ctid = $1::tid FOR UPDATE OF t");
        let write = format!("UPDATE {table} SET {column} = $2 WHERE ctid = $1::tid");
        let current = self.keyring.current_id().prefix().to_vec();

        // Rows can move while the table is walked, so it is walked until a pass finds nothing.
        let mut moved = 0;
        loop {
            let mut found = false;
            let pages: i64 = db.query_one(size, &[&table]).await?.get(0);
            for first in (0..pages).step_by(PAGES_AT_ONCE as usize) {
                for row in db.query(&stale, &[&current, &first, &(first + PAGES_AT_ONCE)]).await? {
                    found = true;
                    let (place, tx): (&str, _) = (row.get(0), db.begin().await?);
                    if let Some(row) = tx.query_opt(&read, &[&place]).await?.filter(|row| is_sealed(row.get(0))) {
                        let scope = sweep.scope(row.get(1), row.get(2), "");
                        let sealed = self.store(&scope, self.load(&scope, row.get(0))?, true);
                        moved += tx.execute(&write, &[&place, &sealed]).await? as i64;
                    }
                    tx.commit().await?;
                }
            }
            if !found {
                return Ok(moved);
            }
        }
    }

    /// Moves all of a service's encrypted values to the current key, so that the older keys are no longer demanded.
    pub async fn retire_old_keys(&self, db: &Db, holdings: &dyn Holdings) -> Result<i64> {
        let (sweep, schema) = (Sweep(()), db.home().schema());
        let handles =
            self.reseal(&sweep, db, &format!("{schema}.erasing"), "handles", "SELECT t.tenant, t.app").await?;
        let moved = handles + holdings.reseal(&sweep).await?;
        // A key that is not in this keyring came into use meanwhile, and stays.
        let old: Vec<_> = self.keyring.ids().iter().skip(1).map(|id| id.prefix().to_vec()).collect();
        db.execute(&format!("DELETE FROM {schema}.keys_in_use WHERE prefix = ANY($1)"), &[&old]).await?;
        Ok(moved)
    }
}

/// Refuses keys that could not open what is stored, and notes that the current key is now in use.
pub(crate) async fn check_keys(keyring: &Keyring, db: &Db) -> anyhow::Result<()> {
    let (tx, schema) = (db.begin().await?, db.home().schema());
    tx.script(&format!("LOCK {schema}.keys_in_use IN EXCLUSIVE MODE")).await?;
    for row in tx.query(&format!("SELECT prefix FROM {schema}.keys_in_use"), &[]).await? {
        if let Some(missing) = KeyId::of(row.get(0)).filter(|id| !keyring.ids().contains(id)) {
            anyhow::bail!("CTXSTORE_ENCRYPTION_KEYS lacks the key {missing}, which {schema} is encrypted with");
        }
    }
    let note = format!("INSERT INTO {schema}.keys_in_use VALUES ($1) ON CONFLICT DO NOTHING");
    tx.execute(&note, &[&keyring.current_id().prefix().to_vec()]).await?;
    Ok(tx.commit().await?)
}
