//! Numbers, quantities, durations and times, read exactly: floating point would take some real
//! changes for none.

mod decimal;
mod duration;
mod quantity;
mod timestamp;

pub(crate) use decimal::Decimal;
pub(crate) use duration::duration_nanos;
pub use duration::parse_duration;
pub use quantity::Quantity;
pub(crate) use timestamp::{parse_timestamp, parse_unix_time};
