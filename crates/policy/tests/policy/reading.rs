use std::time::Duration;

use ctxstore_policy::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::TRAVEL;

/// Each line marked `# ! text` must have a problem that holds the text, and no other line may have one.
fn assert_problems(yaml: &str) {
    let problems = Policies::parse(yaml).unwrap_err();
    let expected: Vec<_> =
        (1..).zip(yaml.lines()).filter_map(|(line, text)| Some((line, text.split_once("# ! ")?.1))).collect();
    let fits =
        |(problem, (line, text)): (&Problem, &(usize, &str))| problem.line == *line && problem.message.contains(text);
    let report = render_problems("policy.yaml", &problems);
    assert!(problems.len() == expected.len() && problems.iter().zip(&expected).all(fits), "{report}");
    assert_eq!(Policies::parse(&format!("\u{feff}{}", yaml.replace('\n', "\r\n"))).unwrap_err(), problems);
}

#[test]
fn every_mistake_is_reported_on_its_line() {
    assert_problems(
        r#"apps:
  - name: travel
    stritc: true                           # ! did you mean `strict`?
    mode: warn                             # ! enforce, report
    mode: report                           # ! already set on line 4
    provider_storage:                      # ! has no value
    sessions: {ttl: 30}                    # ! a duration such as
    memory: {ttl: 1M}                      # ! minutes or months
    artifacts: {max_versions: 0}           # ! from 1
    compaction: {overlap: 1}               # ! without `interval`
    redaction:
      emails: redact                       # ! did you mean `email`?
      phone: {messages: redact}            # ! needs `data`
      patterns:
        - {name: a, regex: "("}            # ! unclosed group
        - {name: b, regex: "x*"}           # ! matches empty text
        - {name: email, regex: x}          # ! built-in
        - {name: c, regex: x}
        - {name: c, regex: y}              # ! already a pattern
  - name: travel                           # ! already has an entry on line 2
  - tenant: acme                           # ! needs `name`
  - name: "trav*"                          # ! named in full
"#,
    );
}

#[test]
fn every_contradiction_is_reported_on_its_line() {
    assert_problems(
        r#"apps:
  - name: travel
    categories:
      - {name: a, home: event, retention: 30d}                                 # ! as long as their session
      - {name: b, home: state, match: {key: b}, retention: 1d}                 # ! cannot expire
      - {name: c, home: state, match: {key: "user:c"}, retention: session}     # ! user-managed retention
      - {name: d, home: state}                                                 # ! needs `match.key`
      - {name: e, home: memory, retention: invocation}                         # ! only `temp:` state
      - {name: f, home: memory, deleted_by: session}                           # ! the memory service does
      - {name: g, home: memory, retention: session, deleted_by: session}
      - {name: h, home: artifact, sensitive: true}                             # ! needs `retention`
      - {name: i, home: artifact, match: {filename: "user:i"}, retention: session} # ! spans sessions
      - {name: j, home: memory, match: {filename: j}}                          # ! matches nothing
      - {name: k, home: memory, max_versions: 2}                               # ! only an artifact
      - {name: l, home: state, match: {key: "trip_*", topic: trip}}
      - {name: m, home: state, match: {key: "trip_*_end"}}                     # ! `l` on line 15 takes all
      - {name: n, home: memory, match: {topic: trip}}                          # ! another home
      - {name: o, home: artifact, match: {filename: "*.{png,jpg}"}}            # ! only wildcard
      - {name: p, home: memry}                                                 # ! did you mean `memory`?
      - {name: q, home: memory, retention: sesion}                             # ! did you mean `session`?
      - {name: a, home: event}                                                 # ! already defined on line 4
  - {name: b, strict: true}                                                    # ! refuses every write
  - name: c
    strict: true
    memory: {ingest: turns}                                                    # ! no memory category takes them
    categories: [{name: a, home: memory, match: {topic: a}}]
"#,
    );
}

#[test]
fn broken_yaml_names_its_cause() {
    assert_problems("apps:\n  - name: a\n\tstrict: true # ! spaces, not tabs\n");
    assert_problems("apps:\n  - name: *.csv # ! in quotes\n");
    assert_problems("# ! lists no apps\n");
    assert_problems(&format!("{}{} # ! nested", "[".repeat(40), "]".repeat(40)));
    let levels: String = (1..30).map(|level| format!(", &a{level} [*a{0}, *a{0}]", level - 1)).collect();
    assert_problems(&format!("[&a0 x{levels}] # ! a million"));
}

#[test]
fn problems_are_rendered_for_editors_and_cannot_drive_a_terminal() {
    let problems = Policies::parse("\"\\e[2J\": 1").unwrap_err();
    assert_eq!(render_problems("p.yaml", &problems), "p.yaml:1: unknown key `\\u{1b}[2J`; use one of: apps\n1 problem");
}

#[test]
fn a_policy_reads_the_same_however_it_is_saved() {
    let clean = Policies::parse(TRAVEL).unwrap();
    for saved in [
        format!("\u{feff}{}", TRAVEL.replace('\n', "\r\n")),
        TRAVEL.replace('\n', "\r"),
        TRAVEL.replace('\n', "  \n\n"),
        TRAVEL.trim_end().to_owned(),
        format!("---\n{TRAVEL}...\n---\n"),
        TRAVEL.replace("true", "Yes").replace("home: state", "Home: STATE").replace("deleted_by", "deletedBy"),
        TRAVEL.replace("30d since last use", "30 Days Since Last Use").replace("user-managed", "user_managed"),
    ] {
        assert_eq!(Policies::parse(&saved).as_ref(), Ok(&clean), "{saved:?}");
    }
}

#[test]
fn apps_share_settings_through_anchors() {
    let policies = Policies::parse("apps:\n- &base {name: a, mode: report}\n- {<<: *base, name: b}").unwrap();
    assert!(policies.app("", "b").report_only);
}

#[test]
fn the_manuals_example_gives_the_settings_it_shows() {
    let manual = include_str!("../../../../docs/policy.md");
    let yaml = manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let policies = Policies::parse(yaml).unwrap();
    let app = policies.app("acme", "travel");
    assert_eq!(app.sessions.ttl, Some(Ttl { duration: Duration::from_secs(30 * 86_400), since_last_use: true }));
    assert_eq!((app.compaction.interval, app.compaction.overlap), (Some(3), 1));
    assert_eq!(
        (&*app.memory.topics[0].name, &*app.memory.excluded_topics[0].name),
        ("hotel_preference", "trip_budget")
    );
    assert_eq!(app.memory.topics[0].description, "Lasting likes and dislikes about hotels");
    assert_eq!(app.redactor().scrub("a@example.com"), "[REDACTED:email]");
    assert!(policies.describe().contains("  passport          artifact  7d, sensitive\n"), "{}", policies.describe());
}

#[test]
fn the_redaction_manuals_example_applies_its_rules() {
    let manual = include_str!("../../../../docs/redaction.md");
    let policies = Policies::parse(manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    let app = policies.app("acme", "travel");
    assert_eq!(app.redactor().text("door code 4711").unwrap().text, "door code [REDACTED:door_code]");
    assert!(app.redactor().text("536-22-1874").is_err());
    let export = app.category("export").unwrap().redactor.as_ref().unwrap();
    assert_eq!(export.scrub("a@example.com +14155550132"), "a@example.com [REDACTED:phone]");
}

#[test]
fn fuzz_a_damaged_file_gives_a_policy_or_problems_on_its_lines() {
    let mut rng = StdRng::seed_from_u64(6);
    let junk = ["", ":", "- ", "\n", "\t", "[", "}", "*", "&a ", "'", "é", "\0", "<<: ", "---\n", "? ", "|"];
    for () in ctxstore_fuzz::rounds(500) {
        let mut yaml = TRAVEL.to_owned();
        let at = rng.random_range(0..yaml.len() - 20);
        yaml.replace_range(at..at + rng.random_range(0..20), junk[rng.random_range(0..junk.len())]);
        match Policies::parse(&yaml) {
            Ok(policies) => assert!(!policies.describe().is_empty()),
            Err(problems) => {
                assert!(problems.iter().all(|problem| (1..=yaml.lines().count() + 1).contains(&problem.line)))
            }
        }
    }
}
