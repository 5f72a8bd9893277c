//! A record's state in memory, kept as its difference from a similar record.
//!
//! The revisions of one release differ in little but their times and digests. So one of them is kept whole, as the
//! *sample*, and the others are compressed with the sample as their dictionary.

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use serde::de::DeserializeOwned;

use super::codec;
use crate::k8s::Refusal;

/// Deflate looks back no further than this, so a longer state gains nothing from a sample.
const WINDOW_BYTES: usize = 32 << 10;

/// A whole state, compressed as in its record.
#[derive(Debug)]
pub struct Sample(Box<[u8]>);

#[derive(Debug)]
pub struct CompactState {
    sample: Arc<Sample>,
    /// The state, deflated against the sample. It is empty if the state is the sample itself.
    difference: Box<[u8]>,
}

impl CompactState {
    /// `stored` is the state as its record has it.
    pub fn whole(stored: &[u8]) -> Self {
        Self { sample: Arc::new(Sample(stored.into())), difference: Box::default() }
    }

    /// The state as its difference from a sample, or `None` if that would take over `most_bytes`.
    pub fn against(sample: Arc<Sample>, json: &[u8], most_bytes: usize) -> Option<Self> {
        thread_local! {
            /// The encoder is reused, since making one takes longer than compressing a record.
            static ENCODER: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(7), false));
        }
        if json.len() > WINDOW_BYTES || sample.0.len() > WINDOW_BYTES {
            return None;
        }
        let dictionary = codec::inflate(&sample.0).ok().filter(|it| it.len() <= WINDOW_BYTES)?;
        // The encoder gets room for any outcome, so that it is never left in the middle of a stream.
        let mut difference = Vec::with_capacity(2 * json.len() + 64);
        let status = ENCODER.with_borrow_mut(|encoder| {
            encoder.reset();
            encoder.set_dictionary(&dictionary).ok()?;
            encoder.compress_vec(json, &mut difference, FlushCompress::Finish).ok()
        })?;
        (status == Status::StreamEnd && difference.len() <= most_bytes)
            .then(|| Self { sample, difference: difference.as_slice().into() })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let sample = codec::inflate(&self.sample.0)?;
        if self.is_whole() {
            return codec::parse(&sample);
        }
        let (mut decoder, mut json) = (Decompress::new(false), Vec::with_capacity(WINDOW_BYTES + 1));
        decoder
            .set_dictionary(&sample)
            .and_then(|_| decoder.decompress_vec(&self.difference, &mut json, FlushDecompress::Finish))
            .map_err(|_| codec::damaged())?;
        codec::parse(&json)
    }

    pub fn is_whole(&self) -> bool {
        self.difference.is_empty()
    }

    pub fn sample(&self) -> Weak<Sample> {
        Arc::downgrade(&self.sample)
    }

    pub fn sample_bytes(&self) -> usize {
        self.sample.0.len()
    }

    pub fn difference_bytes(&self) -> usize {
        self.difference.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_state_that_resembles_the_sample_is_kept_as_a_difference_and_each_reads_the_same() {
        let first = CompactState::whole(&codec::compress(&Vec::from_iter(0..900)).unwrap());
        assert_eq!(first.read::<Vec<u32>>().unwrap(), Vec::from_iter(0..900));
        for (numbers, fits) in [(0..900, true), (5000..5900, false), (0..9000, false), (1..901, true)] {
            let state = Vec::from_iter(numbers);
            let compact =
                CompactState::against(first.sample.clone(), &serde_json::to_vec(&state).unwrap(), 200);
            assert_eq!(compact.map(|it| it.read::<Vec<u32>>().unwrap()), fits.then_some(state));
        }
    }
}
