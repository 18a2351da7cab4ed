//! Each tenant's rate of calls and stored bytes.
//!
//! ```yaml
//! - {tenant: "*", calls_per_second: 500, storage: 10GiB}
//! - {tenant: acme, storage: unlimited}
//! ```

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{caller::tenant_name, list};
use crate::{
    Error, Holdings, Home, Result, Settings, Sweep,
    watched::{Watched, blame},
};

const QUOTAS: &str = "CTXSTORE_QUOTAS";
const OTHERS: &str = "*";
const UNLIMITED: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct Quota {
    calls_per_second: Option<u64>,
    storage: Option<u64>,
}

struct Table(HashMap<String, Quota>);

impl Table {
    fn parse(yaml: &str) -> Result<Self, Vec<String>> {
        let mut table = HashMap::new();
        list::read(yaml, &["tenant", "calls_per_second", "storage"], |reader, fields| {
            let tenant = reader.required(fields, "tenant", "a quota");
            let tenant =
                list::value(reader, tenant, |name| if name == OTHERS { Ok(name.into()) } else { tenant_name(name) });
            let [calls, storage] = ["calls_per_second", "storage"].map(|key| fields.get(key));
            let unlimited = |field: Option<_>| field.filter(|&f| ctxstore_policy::yaml::Field::is_word(f, "unlimited"));
            let quota = Quota {
                calls_per_second: (unlimited(calls).map(|_| UNLIMITED))
                    .or_else(|| reader.count(calls, 1).map(u64::from)),
                storage: unlimited(storage).map(|_| UNLIMITED).or_else(|| list::value(reader, storage, size)),
            };
            if tenant.is_some_and(|tenant| table.insert(tenant, quota).is_some()) {
                reader.problem(fields.line, "this tenant already has an entry");
            }
        })?;
        Ok(Self(table))
    }

    fn limit(&self, tenant: &str, of: fn(&Quota) -> Option<u64>) -> Option<u64> {
        [tenant, OTHERS].iter().find_map(|&name| of(self.0.get(name)?)).filter(|&limit| limit != UNLIMITED)
    }
}

/// A number of bytes such as `500MB`, `1.5 GiB` or Kubernetes' `10Gi`.
pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "takes a size such as 500MB or 10GiB";
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|&known| known == prefix).ok_or(EXPECTED)?;
    Ok((number.parse::<f64>().map_err(|_| EXPECTED)? * base.powi(power as i32)) as u64)
}

pub(crate) struct Quotas {
    table: Watched<Table>,
    /// Only tenants that have a limit.
    tenants: Mutex<HashMap<String, Use>>,
}

#[derive(Default)]
struct Use {
    /// When the calls so far would have ended, had they come evenly at the tenant's rate.
    paid_until: Option<Instant>,
    stored: [Stored; 3],
}

#[derive(Default, Clone, Copy)]
struct Stored {
    measured: Option<Instant>,
    bytes: u64,
    /// What has been offered for storage since.
    offered: u64,
}

impl Quotas {
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let table = Watched::read(settings, [QUOTAS], |[text]| blame(QUOTAS, Table::parse(text)))?;
        Some(Self { table, tenants: Mutex::default() })
    }

    fn with<T>(&self, tenant: &str, work: impl FnOnce(&mut Use) -> T) -> T {
        let mut tenants = self.tenants.lock();
        match tenants.get_mut(tenant) {
            Some(known) => work(known),
            None => work(tenants.entry(tenant.into()).or_default()),
        }
    }

    /// Counts one call. A second's worth may come at once.
    pub fn call(&self, tenant: &str) -> Result<()> {
        let Some(rate) = self.table.get().limit(tenant, |quota| quota.calls_per_second) else { return Ok(()) };
        self.with(tenant, |used| {
            let now = Instant::now();
            let until =
                used.paid_until.map_or(now, |until| until.max(now)) + Duration::from_nanos(1_000_000_000 / rate);
            match (until - now).saturating_sub(Duration::from_secs(1)) {
                Duration::ZERO => used.paid_until = Some(until),
                wait => {
                    let message = "this tenant is past its quota of calls a second; try again";
                    return Err(Error::Exhausted { reason: "RATE_LIMITED", message, retry_after: Some(wait) });
                }
            }
            Ok(())
        })
    }

    /// Refuses a write if the tenant's last measured size has reached its quota.
    pub fn store(&self, home: Home, tenant: &str, bytes: usize) -> Result<()> {
        let Some(limit) = self.table.get().limit(tenant, |quota| quota.storage) else { return Ok(()) };
        let stored = self.with(tenant, |used| {
            let stored = &mut used.stored[home as usize];
            stored.offered += bytes as u64;
            stored.bytes
        });
        if stored < limit {
            return Ok(());
        }
        let message = "this tenant has used its storage quota in this service; delete something, or raise the quota";
        Err(Error::Exhausted { reason: "STORAGE_QUOTA_EXCEEDED", message, retry_after: None })
    }

    /// Measures the tenants that write: once each `interval`, and sooner when one may have crossed its quota.
    pub async fn measure(self: Arc<Self>, home: Home, holdings: Arc<dyn Holdings>, interval: Duration) {
        loop {
            tokio::time::sleep(interval.min(Duration::from_secs(1))).await;
            for tenant in self.due(home, interval) {
                self.with(&tenant, |used| used.stored[home as usize].offered = 0);
                let bytes = holdings.stored_bytes(&Sweep(()), &tenant).await;
                self.with(&tenant, |used| {
                    let stored = &mut used.stored[home as usize];
                    stored.measured = Some(Instant::now());
                    match bytes {
                        Ok(bytes) => stored.bytes = bytes.try_into().unwrap_or(0),
                        Err(error) => tracing::warn!(tenant, %error, "cannot measure a tenant's storage"),
                    }
                });
            }
        }
    }

    fn due(&self, home: Home, interval: Duration) -> Vec<String> {
        let (table, tenants) = (self.table.get(), self.tenants.lock());
        let due = tenants.iter().filter(|(tenant, used)| {
            let Stored { measured, bytes, offered } = used.stored[home as usize];
            let old = measured.is_none_or(|time| time.elapsed() >= interval);
            table.limit(tenant, |quota| quota.storage).is_some_and(|limit| match bytes >= limit {
                true => old,
                false => offered > 0 && (old || bytes + offered >= limit),
            })
        });
        due.map(|(tenant, _)| tenant.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [("0", 0), ("12 B", 12), ("1.5kb", 1500), ("10Gi", 10 << 30), ("2 MiB", 2 << 20)] {
            assert_eq!(size(text), Ok(bytes));
        }
        assert!(["", "GB", "-1", "1,5GB", "1e3", "ten"].iter().all(|text| size(text).is_err()));
    }

    #[test]
    fn a_tenant_falls_back_on_the_entry_for_all_limit_by_limit() {
        let table = "- {tenant: '*', calls_per_second: 5, storage: 1kB}\n- {tenant: acme, storage: unlimited}";
        let table = Table::parse(table).unwrap();
        let limits = |tenant| (table.limit(tenant, |q| q.calls_per_second), table.limit(tenant, |q| q.storage));
        assert_eq!((limits("acme"), limits("other")), ((Some(5), None), (Some(5), Some(1000))));
    }
}
