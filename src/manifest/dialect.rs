//! Where kubectl's YAML 1.1 and the parser's YAML 1.2 differ in syntax.
//!
//! Only the parser knows whether such text is syntax or lies inside a string. So the text is edited
//! where the parser trips, into what both versions read alike, and parsed again.

use std::borrow::Cow;
use std::ops::Range;

use serde_saphyr::granit_parser::{ErrorKind, ScanError, Span};

pub struct Edit {
    pub range: Range<usize>,
    pub replacement: String,
}

/// kubectl drops the CR of each CRLF before it parses, ends the last line, and takes NEL for a line break.
pub fn line_ends(text: &str) -> Cow<'_, str> {
    if text.ends_with('\n') && !text.contains("\r\r\n") && !text.contains('\u{85}') {
        return text.into();
    }
    text.lines().flat_map(|line| line.split('\u{85}')).flat_map(|line| [line, "\n"]).collect()
}

/// The edit that gets past an error which kubectl does not have.
pub fn after_error(text: &str, error: &ScanError) -> Option<Edit> {
    let start = error.marker().byte_offset()?;
    let rest = text.get(start..)?;
    let (offset, length, replacement) = match error.kind() {
        // command: [kubectl, apply, -f, -]
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => (0, 1, "'-'"),
        // "text"#comment
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => (0, 0, " "),
        // "it\'s"
        ErrorKind::UnknownQuotedScalarEscape => (escaped_apostrophe(rest)?, 2, "'"),
        _ => return None,
    };
    Some(Edit { range: start + offset..start + offset + length, replacement: replacement.into() })
}

/// Where the first `\'` is in the double-quoted string that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (offset, b'\\') if bytes.next()?.1 == b'\'' => return Some(offset),
            _ => {}
        }
    }
}

/// In `[echo, Result:]` kubectl sees two strings, and YAML 1.2 a string and a mapping.
pub fn after_plain_scalar(text: &str, span: &Span) -> Option<Edit> {
    let range = span.byte_range().filter(|range| !range.is_empty())?;
    text.get(range.end..)?.strip_prefix(':').filter(|rest| rest.starts_with([',', ']', '}']))?;
    let replacement = format!("'{}:'", text.get(range.clone())?.replace('\'', "''"));
    Some(Edit { range: range.start..range.end + 1, replacement })
}
