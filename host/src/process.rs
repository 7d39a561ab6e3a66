//! Settings of the whole process, which the host leaves to the program that embeds it.

/// An OpenTelemetry id generator that puts all the spans of a turn in one trace, across restarts.
#[cfg(feature = "otlp")]
pub use flatrun_runtime::telemetry::TraceIds;
pub use flatrun_system::install_tls;
pub use flatrun_system::open_files::{
    limit as open_file_limit, raise_limit as raise_open_file_limit, shortage_in as open_file_shortage_in,
};
