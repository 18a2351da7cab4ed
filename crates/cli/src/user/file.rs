//! The export file: JSON Lines, with a header, a line for each item, and a last line that counts them.

use std::{
    io::{BufRead, Read, Write},
    time::SystemTime,
};

use anyhow::{Context, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use ctxstore_platform::Home;
use ctxstore_proto::admin::{ExportItem, Service};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: &str = "ctxstore-export";
const VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 2 * ctxstore_proto::MAX_MESSAGE_BYTES as u64;

#[derive(Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u32,
    pub app: String,
    pub user: String,
    services: Vec<String>,
    #[serde(default)]
    time: String,
}

/// An item, or with `end` the last line.
#[derive(Deserialize)]
struct Line {
    service: Option<String>,
    kind: Option<String>,
    value: Option<Box<RawValue>>,
    #[serde(default)]
    data: String,
    end: Option<u64>,
}

impl Header {
    pub fn new(app: String, user: String, services: &[Home]) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let services = services.iter().map(|home| home.name().into()).collect();
        Self { format: FORMAT.into(), version: VERSION, app, user, services, time }
    }

    pub fn services(&self) -> anyhow::Result<Vec<i32>> {
        self.services.iter().map(|name| service(name)).collect()
    }
}

pub fn wire(home: Home) -> i32 {
    Service::from(home).into()
}

pub fn service_name(service: i32) -> &'static str {
    Home::ALL.into_iter().find(|&home| wire(home) == service).map_or("unknown", Home::name)
}

fn service(name: &str) -> anyhow::Result<i32> {
    name.parse().map(wire).map_err(|problem| anyhow!("`service`: {problem}"))
}

pub struct Writer<W> {
    out: W,
    items: u64,
}

impl<W: Write> Writer<W> {
    pub fn start(mut out: W, header: &Header) -> anyhow::Result<Self> {
        writeln!(out, "{}", serde_json::to_string(header)?)?;
        Ok(Self { out, items: 0 })
    }

    pub fn write(&mut self, item: &ExportItem) -> anyhow::Result<()> {
        // In JSON a bare line end can only be white space.
        let (kind, value) = (serde_json::to_string(&item.kind)?, item.json.replace(['\n', '\r'], " "));
        write!(self.out, r#"{{"service":"{}","kind":{kind},"value":{value}"#, service_name(item.service))?;
        if !item.data.is_empty() {
            write!(self.out, r#","data":"{}""#, BASE64_STANDARD.encode(&item.data))?;
        }
        self.items += 1;
        Ok(writeln!(self.out, "}}")?)
    }

    /// Returns the number of items.
    pub fn finish(mut self) -> anyhow::Result<u64> {
        writeln!(self.out, r#"{{"end":{}}}"#, self.items)?;
        self.out.flush()?;
        Ok(self.items)
    }
}

/// Gives the items, and ends without an error only if the file is whole.
pub struct Reader<R> {
    source: R,
    line: u64,
    items: u64,
}

impl<R: BufRead> Reader<R> {
    pub fn start(source: R) -> anyhow::Result<(Header, Self)> {
        let mut reader = Self { source, line: 0, items: 0 };
        let first = reader.next_line()?.context("it is empty")?;
        let header = serde_json::from_str::<Header>(&first).ok().filter(|header| header.format == FORMAT);
        let header = header.context("it does not start like a ctxstore export")?;
        ensure!(
            header.version == VERSION,
            "it is in version {} of the format, and this reads {VERSION}",
            header.version
        );
        Ok((header, reader))
    }

    /// The next line that is not blank.
    fn next_line(&mut self) -> anyhow::Result<Option<String>> {
        loop {
            let mut text = String::new();
            self.line += 1;
            let read = self.source.by_ref().take(MAX_LINE_BYTES).read_line(&mut text);
            let read = read.with_context(|| format!("line {}", self.line))? as u64;
            ensure!(read < MAX_LINE_BYTES, "line {} is longer than {} MiB", self.line, MAX_LINE_BYTES >> 20);
            match text.trim_start_matches('\u{feff}').trim() {
                _ if read == 0 => return Ok(None),
                "" => {}
                text => return Ok(Some(text.into())),
            }
        }
    }

    fn next_item(&mut self) -> anyhow::Result<Option<ExportItem>> {
        let text = self.next_line()?.context("it is cut short: the last line, which has `end`, is missing")?;
        let at = self.line;
        let line: Line = match serde_json::from_str(&text) {
            Ok(line) => line,
            Err(error) if error.is_eof() => bail!("it is cut short in line {at}"),
            // The parser's own message may quote the user's data.
            Err(error) => bail!("line {at} is no item of an export; see column {}", error.column()),
        };
        if let Some(promised) = line.end {
            ensure!(promised == self.items, "it has {} items, but its last line says {promised}", self.items);
            ensure!(self.next_line()?.is_none(), "there is more after line {at}, which ends the export");
            return Ok(None);
        }
        let (Some(name), Some(kind), Some(value)) = (line.service, line.kind, line.value) else {
            bail!("line {at} lacks `service`, `kind` or `value`");
        };
        self.items += 1;
        Ok(Some(ExportItem {
            service: service(&name).with_context(|| format!("line {at}"))?,
            kind,
            json: value.get().into(),
            data: BASE64_STANDARD.decode(line.data).map_err(|_| anyhow!("line {at}: `data` is not base64"))?.into(),
        }))
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = anyhow::Result<ExportItem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_item().transpose()
    }
}
