//! What the commands print: colours, layout, tables and JSON.

mod layout;
mod output;
mod style;
mod table;

pub use self::layout::{fit, length, pad, wrap};
pub use self::output::{Stream, aside, json_document, json_line, note, print};
pub use self::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, paint};
pub use self::table::Table;
pub use crate::churn::wording::{count, shown};
