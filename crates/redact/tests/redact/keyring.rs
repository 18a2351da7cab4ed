use ctxstore_redact::{KeyError, KeyId, Keyring, OpenError, is_sealed};

fn ring(keys: &[&str]) -> Keyring {
    Keyring::parse(&keys.join("\n")).unwrap()
}

#[test]
fn a_sealed_value_opens_only_whole_and_in_its_own_context() {
    let keys = ring(&[&Keyring::generate_key()]);
    let sealed = keys.seal(b"plain text", b"ana");
    assert!(is_sealed(&sealed) && !sealed.windows(5).any(|window| window == b"plain"));
    assert_ne!(sealed, keys.seal(b"plain text", b"ana"));
    assert_eq!(keys.open(&sealed, b"ana").unwrap(), b"plain text");
    assert_eq!(keys.open(&sealed, b"bo"), Err(OpenError::Damaged));
    assert_eq!(keys.open(b"{}", b"ana"), Err(OpenError::NotSealed));
    for at in 0..sealed.len() {
        let mut flipped = sealed.clone();
        flipped[at] ^= 1;
        assert!(keys.open(&flipped, b"ana").is_err() && keys.open(&sealed[..at], b"ana").is_err());
    }
}

#[test]
fn after_rotation_old_values_open_and_can_be_found_by_prefix() {
    let (old, new) = (Keyring::generate_key(), Keyring::generate_key());
    let (before, during, after) = (ring(&[&old]), ring(&[&new, &old]), ring(&[&new]));
    let sealed = before.seal(b"x", b"");
    assert_eq!(during.open(&sealed, b"").unwrap(), b"x");
    assert_eq!(during.ids(), [after.current_id(), before.current_id()]);
    assert!(sealed.starts_with(&before.current_id().prefix()));
    assert_eq!(KeyId::of(&during.seal(b"x", b"")), Some(after.current_id()));
    assert_eq!(after.open(&sealed, b""), Err(OpenError::UnknownKey(before.current_id())));
    assert_eq!(during.derive("tokens"), [after.derive("tokens")[0], before.derive("tokens")[0]]);
    assert_ne!(after.derive("tokens"), after.derive("users"));
}

#[test]
fn a_key_file_reads_the_same_however_it_is_saved() {
    let key = Keyring::generate_key();
    let messy = Keyring::parse(&format!("\u{feff}# keys\r\n\r\n  {key}  # current\r\n{key}")).unwrap();
    assert_eq!(messy.ids(), ring(&[&key]).ids());
    assert!(!format!("{messy:?}").contains(&key));
    assert_eq!(Keyring::parse("# none\n").unwrap_err(), KeyError::Empty);
    assert_eq!(Keyring::parse(&format!("{key}\nc2hvcnQ=")).unwrap_err(), KeyError::Malformed { line: 2 });
}
