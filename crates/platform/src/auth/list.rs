//! Files that are a YAML list of entries, as the keys and the quotas are.

use ctxstore_policy::yaml::{self, Field, Fields, Reader};

/// Hands each entry to `each`, and returns every problem, with its line.
pub(super) fn read(
    text: &str,
    known: &[&'static str],
    mut each: impl FnMut(&mut Reader, &Fields<'_>),
) -> Result<(), Vec<String>> {
    let mut reader = Reader::default();
    for node in &yaml::parse(text).map_err(|problem| reader.problems.push(problem)).unwrap_or_default() {
        for entry in (Field { key: "an entry", line: node.line, node }).items() {
            let fields = reader.fields(Some(entry), known);
            each(&mut reader, &fields);
        }
    }
    if reader.problems.is_empty() {
        return Ok(());
    }
    reader.problems.sort();
    Err(reader.problems.iter().map(|problem| format!("line {}: {}", problem.line, problem.message)).collect())
}

/// A field's text as `parse` reads it. The problem does not quote the text, which may be a misplaced secret.
pub(super) fn value<T>(
    reader: &mut Reader,
    field: Option<Field<'_>>,
    parse: impl FnOnce(&str) -> Result<T, &'static str>,
) -> Option<T> {
    let (Field { key, line, .. }, text) = (field?, reader.text(field)?);
    parse(text).map_err(|problem| reader.problem(line, format!("`{key}` {problem}"))).ok()
}
