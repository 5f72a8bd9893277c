#![no_main]

use fuzz::syntax::accept::{Shape, negotiate};

libfuzzer_sys::fuzz_target!(|header: &str| {
    let plain = negotiate(header, |shape| shape == Shape::Plain);
    assert!(matches!(plain, None | Some(Shape::Plain)));
    assert!(plain.is_none() || negotiate(header, |_| true).is_some());
});
