//! What commands print: tables for people, and JSON for scripts. Stored text never reaches the terminal as it is.

mod table;

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use chrono::{DateTime, Local};
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use prost_types::Timestamp;
pub use table::Table;

static CONTRACT: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(ctxstore_proto::DESCRIPTORS).expect("it is compiled in"));

/// Control characters, and the marks that reorder or break a line.
fn drives_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, escape: impl Fn(&mut String, char)) -> Cow<'_, str> {
    if !text.contains(drives_terminal) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| if drives_terminal(c) { escape(&mut out, c) } else { out.push(c) });
    out.into()
}

/// `text` on one line, with whatever could drive a terminal spelled out.
pub fn inert(text: &str) -> Cow<'_, str> {
    escaped(text, |out, c| out.extend(c.escape_default()))
}

/// Unlike `println!`, it returns the error of a closed pipe.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", inert(text))
}

/// One line of JSON.
pub fn json(text: &str) -> io::Result<()> {
    // JSON's own escapes stop at U+001F. The rest can only be inside strings.
    line(&escaped(text, |out, c| write!(out, "\\u{:04x}", u32::from(c)).expect("it is a string")))
}

/// A message in protobuf's JSON form, with the contract's field names.
pub fn message<M: prost::Name>(message: &M) -> anyhow::Result<()> {
    let mut dynamic =
        DynamicMessage::new(CONTRACT.get_message_by_name(&M::full_name()).expect("it is in the contract"));
    dynamic.transcode_from(message)?;
    let options =
        SerializeOptions::new().use_proto_field_name(true).stringify_64_bit_integers(false).skip_default_fields(false);
    let mut out = serde_json::Serializer::new(Vec::new());
    dynamic.serialize_with_options(&mut out, &options)?;
    Ok(json(&String::from_utf8(out.into_inner())?)?)
}

/// In the local zone, or "-".
pub fn time(time: Option<Timestamp>) -> String {
    let time = time.and_then(|time| DateTime::from_timestamp(time.seconds, 0));
    time.map_or("-".into(), |time| time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string())
}

pub fn size(bytes: i64) -> String {
    indicatif::HumanBytes(bytes.max(0) as u64).to_string()
}

pub fn count(count: impl Into<i64>, one: &str, many: &str) -> String {
    let count = count.into();
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `ENUM_NAME_VALUE` as "value".
pub fn variant(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase()
}

/// Asks before something that cannot be undone.
pub fn confirm(question: &str) -> anyhow::Result<()> {
    anyhow::ensure!(io::stdin().is_terminal(), "this cannot be undone; pass --yes to go ahead");
    eprint!("{} This cannot be undone. [y/N] ", inert(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    anyhow::ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
    Ok(())
}

/// Prints a command's failure. A service's status is given by its message and reason.
pub fn failure(error: &anyhow::Error) {
    let mut causes = Vec::new();
    for cause in error.chain() {
        let status = match cause.downcast_ref() {
            Some(ctxstore_client::Error::Call(status)) => Some(status),
            _ => cause.downcast_ref::<tonic::Status>(),
        };
        let Some(status) = status else {
            causes.push(cause.to_string());
            continue;
        };
        let reason = tonic_types::StatusExt::get_details_error_info(status).map(|info| format!(" ({})", info.reason));
        causes.push(format!("{}{}", status.message(), reason.unwrap_or_default()));
        break;
    }
    format!("error: {}", causes.join(": ")).lines().for_each(|line| eprintln!("{}", inert(line)));
}
