use super::{facts, found};

/// Each memory, with queries that must find it ahead of all the others.
const CASES: &[(&str, &[&str])] = &[
    ("東京でRustを書く", &["東京", "rust", "ＲＵＳＴ", "東京に住む"]),
    ("Живу в Казани", &["казани", "КАЗАНЬ"]),
    ("Купил зелёную машину", &["зеленая", "машина"]),
    ("猫を飼っています", &["猫", "猫が好き"]),
    ("ｺｰﾋｰを毎朝のむ", &["コーヒー", "コーヒーは"]),
    ("他们喜欢吃北方的饺子", &["饺子", "谁爱饺子"]),
    ("저는 서울에서 Python을 배워요", &["서울", "서울은", "python"]),
    ("집에 있어요", &["집", "집이"]),
    ("ฉันมีแมวชื่อส้ม", &["แมว", "แมวของฉันชื่ออะไร"]),
    ("ذهبتُ إلى المَدْرَسَة بالسيارة", &["مدرسة", "سيارة", "والمدرسة", "مدرستي"]),
    ("אני גר בירושלים עם הכֶּלֶב", &["ירושלים", "לירושלים", "כלב"]),
    ("मुझे किताबें पसंद हैं", &["किताब", "किताबों"]),
    ("Μένω στην Αθήνα με τους φίλους", &["ΑΘΗΝΑ", "φίλος"]),
    ("İstanbul'da evlerimizde kitabı okudum", &["istanbul", "ISTANBUL", "ev", "kitap"]),
    ("Asun Helsingissä isossa talossa", &["Helsinki", "talo", "talosta"]),
    ("Opiskelin Turussa", &["Turku"]),
    ("Le café de l'école à Łódź", &["CAFE", "ecole", "lodz", "cafe\u{301}"]),
    ("Die Hunde laufen auf der Straße", &["Hund", "strasse"]),
    ("Tôi sống ở Đà Nẵng", &["da nang"]),
    ("She bought running shoes for the children", &["buy", "runs", "shoe", "child"]),
    ("Ticket ZX-4471 is about con\u{ad}tent\u{0}parser_v2", &["zx-4471", "4471", "content", "parser"]),
    ("Friday means 🍕", &["🍕"]),
];

#[test]
fn words_are_found_in_any_script_case_and_form() {
    let index = facts(&CASES.iter().map(|(text, _)| *text).collect::<Vec<_>>());
    let queries = (0..).zip(CASES).flat_map(|(key, (_, queries))| queries.iter().map(move |query| (key, query)));
    let missed: Vec<_> = queries.filter(|(key, query)| found(&index, query).first() != Some(key)).collect();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn a_word_does_not_find_another_that_only_starts_like_it() {
    let index = facts(&[
        "Studies category theory",
        "Has a long career",
        "Order 44712",
        "I won't go",
        "서점에 가요",
        "มาเรียนภาษา",
    ]);
    for query in ["cat", "car", "4471", "win", "서울", "หมาของเขา"] {
        assert_eq!(found(&index, query), [0; 0], "{query}");
    }
}

#[test]
fn the_word_itself_ranks_above_a_longer_one() {
    assert_eq!(found(&facts(&["Likes java", "Likes javascript"]), "java"), [0, 1]);
}

#[test]
fn stop_words_count_only_when_the_query_has_nothing_else() {
    let index = facts(&["Saw The Who live", "The garden is large"]);
    assert_eq!(found(&index, "the who")[0], 0);
    assert_eq!(found(&index, "who has the garden"), [1]);
}

#[test]
fn a_query_has_no_operators() {
    let index = facts(&["Likes tea", "Likes coffee"]);
    for query in ["-tea", "NOT tea", "\"tea", "tea*", "text:tea", "(tea", "tea'; --", "%tea\\"] {
        assert_eq!(found(&index, query), [0], "{query}");
    }
    for query in ["", " ", "*", "%", "\0"] {
        assert_eq!(found(&index, query), [0; 0], "{query:?}");
    }
}

#[test]
fn long_texts_and_queries_are_read_to_their_end() {
    let filler = "Plain filler goes here. ".repeat(5000);
    let index = facts(&[&format!("{filler} The safe opens with marmalade."), "Likes tea"]);
    assert_eq!(found(&index, "marmalade"), [0]);
    assert!(found(&index, &format!("{filler} And tea?")).contains(&1));
}
