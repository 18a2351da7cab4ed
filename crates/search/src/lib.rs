//! Ranks one user's memories by words and meaning. It knows nothing of the database.
//!
//! An [`Index`] holds one scope in memory and scores every document for each query. An [`Embedder`] turns documents
//! and queries into vectors; without one, an index ranks by words alone.
//!
//! ```text
//! let embedder = Embedder::local(None).await?;
//! let mut index = Index::new();
//! index.upsert(&Document::fact(1, "Has a beagle called Rex"), ());
//! let vectors = embedder.embed_documents(&[Text { author: "", text: "Has a beagle called Rex" }]).await?;
//! index.set_vectors(1, &vectors[0]);
//!
//! let vector = embedder.embed_query(&index.query_text("any pets?")).await?;
//! let hits = index.search(&Query { vector: Some(&vector), ..Query::new("any pets?", 10) }, |_key, _payload| true);
//! ```

mod dates;
mod embed;
mod features;
mod index;
mod lexicon;
mod rank;
mod table;
#[cfg(test)]
mod tests;
mod vectors;
mod words;

pub use embed::{EmbedError, Embedder, Endpoint, Text};
pub use index::{Document, Index};
pub use rank::{Hit, Parts, Query, search};
pub use vectors::{QueryVector, Vectors};
