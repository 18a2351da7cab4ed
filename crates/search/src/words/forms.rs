//! Relates the forms of one word: stems, attached endings and attached particles.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being both but \
    by can could d did do does doing during each for from had has have having he her here hers herself him himself his \
    how i if in into is it its itself just ll m me might more most must my myself no nor not of on or other our ours \
    ourselves re s shall she should so some such t than that the their theirs them themselves then there these they \
    this those to too us ve very was we were what when where which while who whom whose why will with would you your \
    yours yourself \
    и в во на с со к у о об от по за из не что как где это я ты он она мы вы они а но ли же бы \
    的 了 是 在 我 你 吗 呢 です ます した";

/// Stop words of Spanish, Portuguese, French, Italian, German and Dutch, without accents. None is a common English word.
const OTHER_LATIN_STOP_WORDS: &str = "el la los las un una de del que y en es cual como donde cuando quien mis por \
    uma um qual onde quando meu minha eu le les du des et est une je mes quel quelle qui dans avec il di che della \
    sono der das und ist ein eine einen ich wie wo wann wer welche mein meine meinen habe mit von nicht het een ik \
    mijn waar hoe";

/// English forms that no stemmer finds, each group led by its plain form. Questions use it; answers seldom do.
const IRREGULAR: &str = "become became,begin began begun,break broke broken,bring brought,build built,buy bought,\
    catch caught,child children,choose chose chosen,come came,draw drew drawn,drink drank,drive drove driven,\
    eat ate eaten,fall fell fallen,feel felt,find found,fly flew flown,foot feet,forget forgot forgotten,get got gotten,\
    give gave given,go went gone goes,grow grew grown,hear heard,hold held,keep kept,know knew known,lose lost,make made,\
    meet met,mouse mice,pay paid,ride rode ridden,run ran,say said,see saw seen,sell sold,send sent,sing sang sung,\
    sleep slept,speak spoke spoken,spend spent,steal stole stolen,swim swam,take took taken,teach taught,tell told,\
    think thought,throw threw thrown,tooth teeth,wear wore worn,wife wives,win won,woman women,write wrote written";

/// Case, number and possessive endings of Turkish, Finnish, Hungarian and the Germanic languages, without accents.
const ENDINGS: &str = "lar ler lari leri da de ta te dan den tan ten im um imiz umuz in un nin nun ya ye yi yu yla yle \
    si su ssa sta lla lta lle ksi ni mme ban ben bol nak nek val vel hoz hez nal nel tol rol en et es ene erna arna";

const KOREAN_PARTICLES: &str = "은 는 이 가 을 를 에 의 도 만 와 과 로 으로 에서 에게 에는 에도 에서는 까지 부터 이랑 랑 \
    하고 보다 처럼 이다 입니다 이에요 예요 이야 들 들이 들은 들을";
const ARABIC_PARTICLES: [&str; 13] = ["ال", "وال", "بال", "كال", "فال", "لل", "وبال", "ولل", "و", "ب", "ل", "ف", "ك"];
const HEBREW_PARTICLES: &str = "והבלמכש";

pub(crate) fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> =
        LazyLock::new(|| STOP_WORDS.split_whitespace().chain(OTHER_LATIN_STOP_WORDS.split_whitespace()).collect());
    SET.contains(word)
}

/// Whether the stop words show a language in Latin script other than English. One alone may be a part of a name.
pub(crate) fn in_other_latin_language(words: &[&str]) -> bool {
    let stop_words = words.iter().filter(|word| is_stop_word(word));
    let (other, english): (Vec<&str>, _) =
        stop_words.partition(|word| OTHER_LATIN_STOP_WORDS.split_whitespace().any(|other| other == **word));
    other.len() > english.len().max(1)
}

/// What the forms of a word share. The script picks the stemmer.
pub(crate) fn stem(word: &str) -> Cow<'_, str> {
    static PLAIN: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let groups = IRREGULAR.split(',').filter_map(|group| group.split_once(' '));
        groups.flat_map(|(plain, forms)| forms.split(' ').map(move |form| (form, plain))).collect()
    });
    match word.chars().next() {
        Some('a'..='z') => Stemmer::create(Algorithm::English).stem(PLAIN.get(word).unwrap_or(&word)),
        Some('а'..='я') => Stemmer::create(Algorithm::Russian).stem(word),
        Some('α'..='ω') => Stemmer::create(Algorithm::Greek).stem(word),
        _ => word.into(),
    }
}

/// An Arabic or Hebrew word without each particle that may lead it. The same letters also begin plain words, so these
/// are candidates beside the word itself.
pub(crate) fn without_particles(word: &str) -> Vec<&str> {
    let long_enough = |rest: &&str| rest.chars().count() >= 3;
    match word.chars().next() {
        Some('\u{621}'..='\u{64a}') => {
            let rests = ARABIC_PARTICLES.iter().filter_map(|particle| word.strip_prefix(particle));
            // After the article, even two letters are a word.
            rests.filter(|rest| long_enough(rest) || (rest.len() == 4 && word.len() >= 8)).collect()
        }
        Some('א'..='ת') => {
            let particles = word.char_indices().take(3).take_while(|(_, c)| HEBREW_PARTICLES.contains(*c));
            particles
                .map(|(at, c)| &word[at + c.len_utf8()..])
                .filter(|rest| long_enough(rest) || word.len() == 6)
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Whether two words look like one word with different endings. The shorter their common start, the more the rest
/// must look like an ending, so that "ev" finds "evlerde" while "cat" does not find "category".
pub(crate) fn differ_by_ending(a: &str, b: &str) -> bool {
    let common = a.chars().zip(b.chars()).take_while(|(a, b)| a == b);
    let (letters, bytes) = common.fold((0, 0), |(letters, bytes), (c, _)| (letters + 1, bytes + c.len_utf8()));
    let (short, long) = if a.len() <= b.len() { (&a[bytes..], &b[bytes..]) } else { (&b[bytes..], &a[bytes..]) };
    let dropped = short.chars().count();
    if !a.is_ascii() {
        // These scripts spell a word in fewer letters, and no list of endings could cover them all.
        return letters >= 2 + dropped && dropped <= 2 && (letters > 2 || long.chars().count() <= 4);
    }
    match (letters, dropped) {
        (0 | 1, _) => false,
        (4.., 0) | (5.., 1..=2) => true,
        (_, 0) => is_ending(long),
        // The last consonant softens in "kitap, kitabı", or drops in "Turku, Turussa".
        (3.., 1) if matches!((short, &long.as_bytes()[..1]), ("p", b"b") | ("k", b"g")) => {
            long[1..].starts_with(['i', 'u'])
        }
        (3.., 1..=2) => (1..=2).any(|skip| long.get(skip..).is_some_and(|rest| rest.len() >= 3 && is_ending(rest))),
        _ => is_ending(short) && is_ending(long),
    }
}

/// One or more endings in a row.
fn is_ending(text: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| ENDINGS.split_whitespace().collect());
    let mut splits = (2..=4).filter_map(|length| text.split_at_checked(length));
    text.len() <= 12 && splits.any(|(first, rest)| SET.contains(first) && (rest.is_empty() || is_ending(rest)))
}

/// Whether this is all that follows a Korean noun.
pub(crate) fn is_korean_particle(text: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| KOREAN_PARTICLES.split_whitespace().collect());
    SET.contains(text)
}
