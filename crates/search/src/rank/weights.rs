//! The numbers behind the ranking. A score is roughly the log of the odds that a document answers the query.

// Words.
pub const WORDS: f32 = 1.9;
pub const BM25_K1: f32 = 1.2;
pub const BM25_B: f32 = 0.5;
/// An occurrence of a word that only looks like a form of the query's.
pub const SIMILAR_FORM: f32 = 0.5;
/// A query word that names an author or a time, or frames the question.
pub const ASIDE: f32 = 0.2;
/// The least that a query's words weigh together, as a part of the weight of a word that one document holds.
pub const LEAST_QUERY_WEIGHT: f32 = 0.65;
/// An occurrence in a turn's own question.
pub const OWN_ASKED: f32 = 0.5;

// What an occurrence counts in the turns around it.
pub const LEND_ANSWER: f32 = 1.2;
pub const LEND_NEXT: f32 = 0.4;
pub const LEND_SECOND_NEXT: f32 = 0.35;
pub const LEND_PREVIOUS: f32 = 0.3;
pub const LEND_SECOND_PREVIOUS: f32 = 0.15;

// Meaning, for each deviation above the mean similarity.
pub const MEANING: f32 = 0.3;
pub const USUAL_DEVIATION: f32 = 0.1;
pub const CLOSENESS_FROM_WORDS: f32 = 2.0;
/// The closest of a turn and its neighbours, who count at a discount.
pub const NEAR_BEST: f32 = 0.4;
pub const NEAR_DISCOUNT: f32 = 0.75;
pub const NEAR_QUESTION: f32 = 0.16;
pub const NEAR_NEXT: f32 = 0.18;

// The session: its best turn, and the query's words anywhere in it.
pub const SESSION_BEST_MEANING: f32 = 0.17;
pub const SESSION_BEST_WORDS: f32 = 0.8;
pub const SESSION_WORDS: f32 = 1.0;

// What a document without a session gets in place of neighbours and a prior.
pub const ALONE_MEANING: f32 = 0.45;
pub const ALONE_WORDS: f32 = 0.8;
pub const ALONE_PRIOR: f32 = 1.5;

// The query names the author, or points to one side with "I" or "you said".
pub const AUTHOR: f32 = 2.3;
pub const SIDE: f32 = 1.2;

// The document was said at the time that the query names, or speaks of it.
pub const DATE: f32 = 3.3;
pub const DATE_MENTIONED: f32 = 1.2;
/// Events are told some days after they happen.
pub const DAYS_TOLD_AFTER: f32 = 14.0;
pub const DAYS_SLACK: f32 = 3.0;
/// The query asks for a time or a name, and the document has one.
pub const ASKED_WHEN: f32 = 1.8;
pub const ASKED_NAME: f32 = 0.9;

// Turns that tell something outrank small talk and questions.
pub const PRIOR_LENGTH: f32 = 0.3;
pub const PRIOR_NAMES: f32 = 0.55;
pub const PRIOR_TIME: f32 = 0.5;
pub const PRIOR_OPENING: f32 = 0.5;
pub const PRIOR_ASKED: f32 = 1.6;
pub const PRIOR_ENDS_ASKING: f32 = 0.3;
/// The part of those two that applies to the user, who tells an agent most things while asking for something.
pub const USER_ASKING: f32 = 0.5;
/// An opening turn of fewer words is more of a greeting than news.
pub const OPENING_LENGTH: f32 = 10.0;
/// Past this many words a turn gains nothing. Past twice as many it loses, as it has more chances to match by accident.
pub const FULL_LENGTH: f32 = 30.0;
pub const PRIOR_OVERLONG: f32 = 0.5;
/// At this many documents, what is measured on the index counts half.
pub const SMALL_STORE: f32 = 20.0;

// The floor, as a cosine of the built-in model, and what else counts towards it.
pub const FLOOR: f32 = 0.25;
/// The floor of an empty index, and the size at which it has risen halfway.
pub const FLOOR_SMALL: f32 = 0.18;
pub const FLOOR_HALFWAY: f32 = 100.0;
/// Among a few documents, one with less than this part of the closest one's similarity is left out too.
pub const FLOOR_BEHIND_BEST: f32 = 0.4;
/// A document this close shows that the query's subject is there. The floor gives way by what the closest has beyond it.
pub const ON_TOPIC: f32 = 0.35;
pub const FLOOR_GIVE: f32 = 0.1;
pub const FLOOR_COVERAGE: f32 = 0.25;
pub const FLOOR_HINT: f32 = 0.1;
pub const LENT_COVERAGE: f32 = 0.6;
/// Without a vector or a whole word, this much of the query must match.
pub const FLOOR_COVERAGE_ALONE: f32 = 0.3;
/// A word that no more documents hold lets each of them pass.
pub const RARE_HOLDERS: f32 = 2.0;
