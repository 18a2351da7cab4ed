//! Mistakes in a policy file.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// From 1.
    pub line: usize,
    pub message: String,
}

/// One `file:line: message` for each problem, as editors and CI read them, and a count.
pub fn render_problems(file: &str, problems: &[Problem]) -> String {
    let lines: String =
        problems.iter().map(|Problem { line, message }| format!("{file}:{line}: {message}\n")).collect();
    format!("{lines}{} problem{}", problems.len(), if problems.len() == 1 { "" } else { "s" })
}
