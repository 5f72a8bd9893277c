//! A record's state in memory.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::codec;
use crate::k8s::{Packed, Packer, Refusal};

/// A larger state has little in common with another, and takes long to pack.
const MOST_BYTES_TO_PACK: usize = 8 << 10;

#[derive(Debug)]
pub struct Held(Mutex<Form>);

#[derive(Clone, Debug)]
enum Form {
    AsStored(Arc<[u8]>),
    /// Against another record, with which it shares most of its text.
    Packed(Packed),
}

impl Held {
    pub fn new(stored: &[u8]) -> Self {
        Self(Mutex::new(Form::AsStored(stored.into())))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let form = self.0.lock().clone();
        match form {
            Form::AsStored(stored) => codec::decompress(&stored),
            Form::Packed(packed) => codec::parse(&packed.json().unwrap_or_default()),
        }
    }

    /// Packs it, if that takes less room.
    pub fn shrink(&self, packer: &mut Packer) {
        let mut form = self.0.lock();
        if let Form::AsStored(stored) = &*form
            && stored.len() <= MOST_BYTES_TO_PACK
            && let Ok(packed) = codec::inflate(stored).map(|json| packer.pack_json(&json))
            && packed.bytes() < stored.len()
        {
            *form = Form::Packed(packed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_state_that_resembles_the_first_is_packed_and_each_reads_the_same() {
        let mut packer = Packer::default();
        for (numbers, is_packed) in [(0..900, true), (1..901, true), (5000..5900, false)] {
            let state = Vec::from_iter(numbers);
            let held = Held::new(&codec::compress(&state).unwrap());
            held.shrink(&mut packer);
            assert_eq!(matches!(*held.0.lock(), Form::Packed(_)), is_packed);
            assert_eq!(held.read::<Vec<u32>>().unwrap(), state);
        }
    }
}
