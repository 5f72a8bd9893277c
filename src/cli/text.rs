//! Makes text from the cluster safe and tidy for a terminal.

mod columns;
mod wrap;

use std::fmt::Write;

use serde::Serialize;

pub use columns::{Columns, beside, table};
pub use wrap::wrap;

/// Whether a character can move the cursor, start an escape sequence or reorder what is shown.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes `text` one line with no control character. Line breaks go too, so that a message cannot forge a line
/// of the plugin's own output.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => cleaned.push(' '),
            c if is_unsafe(c) => cleaned.extend(c.escape_default()),
            c => cleaned.push(c),
        }
    }
    cleaned
}

/// Writes JSON on one line, safe for a terminal.
pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(|json| escape_rest(&json))
}

pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(value).map(|json| escape_rest(&json))
}

/// Escapes the unsafe characters that JSON leaves raw. JSON itself escapes only the control characters below
/// the space.
fn escape_rest(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unsafe(c) && c != '\n' {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Writes YAML that is safe for a terminal, and that kubectl reads back as the same value.
pub fn yaml(value: &impl Serialize) -> anyhow::Result<String> {
    let value = serde_json::to_value(value)?;
    let yaml = serde_saphyr::to_string(&value)?;
    let is_safe = !yaml.contains(|c| is_unsafe(c) && c != '\n');
    if is_safe && crate::manifest::parse_one(yaml.as_bytes()).is_ok_and(|read| read == value) {
        return Ok(yaml.strip_suffix('\n').unwrap_or(&yaml).into());
    }
    // The serializer follows YAML 1.2, which kubectl may read differently, and leaves some characters raw.
    // JSON is valid YAML and has neither problem.
    Ok(json(&value)?)
}

/// Makes `text` one line of at most `most` characters. Its middle goes, since a message names its subject first and its
/// cause last.
pub fn cut_middle(text: &str, most: usize) -> String {
    let (count, kept) = (text.chars().count(), most.saturating_sub(1) / 2);
    if count <= most {
        return clean(text);
    }
    clean(&String::from_iter(text.chars().take(kept).chain(['…']).chain(text.chars().skip(count - kept))))
}

pub fn pad(text: &str, width: usize) -> String {
    console::pad_str(text, width, console::Alignment::Left, None).into_owned()
}

/// Formats a duration in at most two units, such as `45s`, `3m20s` or `2h5m`.
pub fn duration(seconds: u64) -> String {
    let (large, large_unit, small, small_unit) = match seconds {
        ..60 => return format!("{seconds}s"),
        60..3600 => (seconds / 60, 'm', seconds % 60, 's'),
        3600..86400 => (seconds / 3600, 'h', seconds % 3600 / 60, 'm'),
        _ => (seconds / 86400, 'd', seconds % 86400 / 3600, 'h'),
    };
    if small == 0 {
        format!("{large}{large_unit}")
    } else {
        format!("{large}{large_unit}{small}{small_unit}")
    }
}

/// Quotes `text`, if need be, so that a POSIX shell passes it on as one argument.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=".contains(c)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HOSTILE: &str = "a\x1b[2J\u{9b}\x07\x7f\u{202e}\r\nb";

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        assert_eq!(clean(HOSTILE), r"a\u{1b}[2J\u{9b}\u{7}\u{7f}\u{202e}  b");
        assert_eq!(clean("größe 大"), "größe 大");
    }

    #[test]
    fn json_and_yaml_are_safe_and_read_back_the_same() {
        for text in [HOSTILE, "yes", "0644", "1_000", "a\n\n", "a: b"] {
            let value = json!({"message": text});
            for printed in [json(&value).unwrap(), json_line(&value).unwrap(), yaml(&value).unwrap()] {
                assert!(!printed.contains(|c| is_unsafe(c) && c != '\n'), "{printed:?}");
                assert_eq!(crate::manifest::parse_one((printed + "\n").as_bytes()).unwrap(), value);
            }
        }
        assert_eq!(yaml(&json!({"a": {"b": "c"}})).unwrap(), "a:\n  b: c");
    }

    #[test]
    fn durations_keep_two_units() {
        assert_eq!([0, 59, 60, 200, 7500, 604800].map(duration), ["0s", "59s", "1m", "3m20s", "2h5m", "7d"]);
    }
}
