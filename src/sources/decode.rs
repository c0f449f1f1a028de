//! Turns the bytes of a user's file into text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The source as UTF-8 with no byte order mark. A mark may also announce UTF-16, which is what a
/// redirection in Windows PowerShell writes. Other bytes pass as they are, for the reader to check.
pub(crate) fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}
