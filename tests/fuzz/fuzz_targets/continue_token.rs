#![no_main]

use fuzz::syntax::token::Continue;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(token) = Continue::parse(text) {
        assert_eq!(Continue::parse(&token.to_string()), Some(token));
    }
});
