//! Whether a signal is exported, and over which protocol. The exporters read the other `OTEL_*` variables themselves.

use ctxstore_platform::Settings;
use opentelemetry_otlp::{ExporterBuildError, MetricExporter, SpanExporter, WithTonicConfig};
use tonic::transport::ClientTlsConfig;

#[derive(Clone, Copy)]
pub enum Transport {
    Http,
    Grpc,
    GrpcWithTls,
}

impl Transport {
    /// `signal` is `TRACES` or `METRICS`. Unlike the SDK's default, no endpoint means no export.
    pub fn read(settings: &mut Settings, signal: &str) -> Option<Self> {
        if word(settings, "OTEL_SDK_DISABLED") == "true" {
            return None;
        }
        let exporter = format!("OTEL_{signal}_EXPORTER");
        match word(settings, &exporter).as_str() {
            "" | "otlp" => {}
            "none" => return None,
            _ => settings.problem(&exporter, "expected otlp or none"),
        }
        let [endpoint, protocol, insecure] = ["ENDPOINT", "PROTOCOL", "INSECURE"].map(|suffix| {
            let own = format!("OTEL_EXPORTER_OTLP_{signal}_{suffix}");
            if settings.is_set(&own) { own } else { format!("OTEL_EXPORTER_OTLP_{suffix}") }
        });
        let address = Some(word(settings, &endpoint)).filter(|address| !address.is_empty())?;
        let (plain, secure) = (address.starts_with("http://"), address.starts_with("https://"));
        // The exporters ignore these, and every export would fail its handshake.
        for suffix in ["CERTIFICATE", "CLIENT_CERTIFICATE"] {
            for name in [format!("OTEL_EXPORTER_OTLP_{signal}_{suffix}"), format!("OTEL_EXPORTER_OTLP_{suffix}")] {
                if !plain && settings.is_set(&name) {
                    let advice = "is not supported; add the collector's authority to SSL_CERT_FILE, and for mutual TLS \
                                  export through a local collector";
                    settings.problem(&name, advice);
                }
            }
        }
        match word(settings, &protocol).as_str() {
            "grpc" if plain || (!secure && word(settings, &insecure) == "true") => return Some(Self::Grpc),
            "grpc" => return Some(Self::GrpcWithTls),
            "" | "http/protobuf" if plain || secure => return Some(Self::Http),
            "" | "http/protobuf" => settings.problem(&endpoint, "must start with http:// or https://"),
            _ => settings.problem(&protocol, "expected grpc or http/protobuf"),
        }
        None
    }

    pub fn spans(self) -> Result<SpanExporter, ExporterBuildError> {
        let builder = SpanExporter::builder();
        match self {
            Self::Http => builder.with_http().build(),
            Self::Grpc => builder.with_tonic().build(),
            Self::GrpcWithTls => builder.with_tonic().with_tls_config(tls()).build(),
        }
    }

    pub fn metrics(self) -> Result<MetricExporter, ExporterBuildError> {
        let builder = MetricExporter::builder();
        match self {
            Self::Http => builder.with_http().build(),
            Self::Grpc => builder.with_tonic().build(),
            Self::GrpcWithTls => builder.with_tonic().with_tls_config(tls()).build(),
        }
    }
}

/// Left to itself, the gRPC exporter would trust no authority at all.
fn tls() -> ClientTlsConfig {
    ClientTlsConfig::new().with_native_roots()
}

fn word(settings: &mut Settings, name: &str) -> String {
    settings.text(name).unwrap_or_default().trim().to_lowercase()
}
