//! What a model's provider reports beside its answer.

use super::{DATA, Shape, Shape::*, TEXT};

const TOKEN_DETAILS: Shape = List(&record! { modality: Word, token_count: Integer });

pub const USAGE: Shape = record! {
    prompt_token_count: Integer, candidates_token_count: Integer, total_token_count: Integer,
    thoughts_token_count: Integer, cached_content_token_count: Integer, tool_use_prompt_token_count: Integer,
    prompt_tokens_details: TOKEN_DETAILS, candidates_tokens_details: TOKEN_DETAILS, cache_tokens_details: TOKEN_DETAILS,
    tool_use_prompt_tokens_details: TOKEN_DETAILS, traffic_type: Word, service_tier: Word,
};

const CANDIDATES: Shape = List(&record! { log_probability: Float, token: TEXT, token_id: Integer });

pub const LOGPROBS: Shape = record! {
    chosen_candidates: CANDIDATES, top_candidates: List(&record! { candidates: CANDIDATES }), log_probability_sum: Float,
};

pub const CITATIONS: Shape = record! {
    citations: List(&record! {
        start_index: Integer, end_index: Integer, license: Word, title: DATA, uri: DATA,
        publication_date: record! { day: Integer, month: Integer, year: Integer },
    }),
};

pub const GROUNDING: Shape = record! {
    web_search_queries: List(&DATA),
    image_search_queries: List(&DATA),
    retrieval_queries: List(&DATA),
    grounding_chunks: List(&record! {
        web: record! { domain: Word, title: DATA, uri: DATA },
        image: record! { source_uri: DATA, image_uri: DATA, title: DATA, domain: Word },
        maps: MAPS,
        retrieved_context: RETRIEVED,
    }),
    grounding_supports: List(&record! {
        confidence_scores: List(&Float), grounding_chunk_indices: List(&Integer), rendered_parts: List(&Integer),
        // A segment repeats words of the message, so it is redacted as the message is.
        segment: record! { start_index: Integer, end_index: Integer, part_index: Integer, text: TEXT },
    }),
    retrieval_metadata: record! { google_search_dynamic_retrieval_score: Float },
    search_entry_point: record! { rendered_content: DATA, sdk_blob: Bytes },
    google_maps_widget_context_token: Word,
    source_flagging_uris: List(&record! { flag_content_uri: Word, source_id: Word }),
};

const MAPS: Shape = record! {
    place_id: Word, text: DATA, title: DATA, uri: DATA,
    place_answer_sources: record! { review_snippet: REVIEWS, review_snippets: REVIEWS, flag_content_uri: Word },
    route: record! { distance_meters: Integer, duration: Word, encoded_polyline: Word },
};

const REVIEWS: Shape = List(&record! {
    author_attribution: record! { display_name: DATA, photo_uri: DATA, uri: DATA },
    flag_content_uri: Word, google_maps_uri: DATA, relative_publish_time_description: Word, review: DATA,
    review_id: Word, title: DATA,
});

const RETRIEVED: Shape = record! {
    document_name: DATA, text: DATA, title: DATA, uri: DATA, file_search_store: Word, page_number: Integer,
    media_id: Word,
    rag_chunk: record! {
        text: DATA, chunk_id: Word, file_id: Word, page_span: record! { first_page: Integer, last_page: Integer },
    },
    custom_metadata: List(&record! {
        key: Word, numeric_value: Float, string_value: DATA, string_list_value: record! { values: List(&DATA) },
    }),
};
