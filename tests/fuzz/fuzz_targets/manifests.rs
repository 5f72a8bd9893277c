#![no_main]

use fuzz::manifest;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = manifest::parse_one(bytes);
    // What was split off once is one manifest, and stays one.
    for object in manifest::parse(bytes).unwrap_or_default() {
        assert!(object.is_object());
        assert_eq!(manifest::parse(object.to_string().as_bytes()).unwrap().len(), 1);
    }
});
