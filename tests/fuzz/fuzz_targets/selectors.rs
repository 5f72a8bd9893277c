#![no_main]

use fuzz::syntax::fields::{Field, FieldSelector};
use fuzz::syntax::labels::LabelSelector;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(selector) = LabelSelector::parse(text) {
        // A further requirement can only narrow a selection.
        let narrower = LabelSelector::parse(&format!("a=1,{text}"));
        for value in [None, Some(""), Some("1")] {
            let expected = value == Some("1") && selector.matches(|_| value);
            assert!(text.trim_ascii().is_empty() || narrower.as_ref().unwrap().matches(|_| value) == expected);
        }
    }
    // Authorization by name relies on this: no object of another name matches.
    if let Ok(selector) = FieldSelector::parse(text)
        && let Some(name) = selector.requires(Field::Name)
    {
        assert!(!selector.matches(|field, value| field != Field::Name || value != name));
    }
});
