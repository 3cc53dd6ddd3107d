//! Text that is safe to show.

use std::borrow::Cow;

/// Text from a shader or a trace, safe for a terminal: a tab becomes a space, and any other control
/// character but a line feed, or one that reorders text, becomes U+FFFD.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(unsafe_char) {
        return Cow::Borrowed(text);
    }
    let shown = |c| match c {
        '\t' => ' ',
        _ if unsafe_char(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(shown).collect()
}
