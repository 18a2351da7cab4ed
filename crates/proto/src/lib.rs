//! Code generated from `proto/`. It holds no logic, so it seldom rebuilds.
#![allow(clippy::large_enum_variant, clippy::doc_lazy_continuation)]

/// The compiled contract, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest message that a server takes or sends.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

macro_rules! package {
    ($name:ident, $file:literal) => {
        pub mod $name {
            // Generated code names other packages by their full path, version included.
            pub mod v1 {
                tonic::include_proto!($file);
            }
            pub use v1::*;
        }
    };
}

package!(admin, "ctxstore.admin.v1");
package!(artifact, "ctxstore.artifact.v1");
package!(common, "ctxstore.common.v1");
package!(memory, "ctxstore.memory.v1");
package!(session, "ctxstore.session.v1");
