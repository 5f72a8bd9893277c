//! Bounds the memory of parsed values.
//!
//! The size of the input bounds little: `{"":0},` is 7 bytes of text and over 600 in memory, and an
//! alias of 2 bytes can stand for all that came before it. So each node is charged about what it takes.

use super::Problem;

const MIB: usize = 1 << 20;
const MAX_DEPTH: usize = 100;
const MAX_BYTES: usize = 200 * MIB;
const MAX_COPIED_BYTES: usize = 32 * MIB;
const MAX_REREAD_BYTES: usize = 8 * MIB;

/// A `Value`, and the room that a growing sequence leaves beside it.
const VALUE: usize = 48;
/// The least that the allocator hands out.
const ALLOCATION: usize = 32;
/// A B-tree node, which has room for `KEYS_IN_FIRST_NODE` entries.
const MAPPING: usize = 640;
const KEYS_IN_FIRST_NODE: usize = 11;
/// An entry in one of the later nodes, which are half full.
const LATER_KEY: usize = 64;
/// A sequence starts with room for four values.
const SEQUENCE: usize = 144;
/// Also bounds the time that a stream of tiny documents takes.
const DOCUMENT: usize = 1024;
/// An anchor's entries in the parser's table and in ours.
const ANCHOR: usize = 256;

#[derive(Clone, Default)]
pub struct Budget {
    spent: usize,
    copied: usize,
    reread: usize,
}

impl Budget {
    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn document(&mut self) -> Result<(), Problem> {
        self.spend(DOCUMENT)
    }

    /// A null, a boolean or a number.
    pub fn scalar(&mut self) -> Result<(), Problem> {
        self.spend(VALUE)
    }

    pub fn string(&mut self, text: &str) -> Result<(), Problem> {
        self.spend(VALUE + ALLOCATION + text.len())
    }

    /// What a key takes beyond its string, in a mapping that has `entries` already.
    pub fn key(&mut self, entries: usize) -> Result<(), Problem> {
        self.spend(if entries < KEYS_IN_FIRST_NODE { 0 } else { LATER_KEY })
    }

    /// `depth` is 1 for a document's own mapping.
    pub fn mapping(&mut self, depth: usize) -> Result<(), Problem> {
        check_depth(depth)?;
        self.spend(MAPPING)
    }

    pub fn sequence(&mut self, depth: usize) -> Result<(), Problem> {
        check_depth(depth)?;
        self.spend(SEQUENCE)
    }

    /// The copy that an anchor or an alias makes of a node that cost `bytes`.
    pub fn copy(&mut self, bytes: usize) -> Result<(), Problem> {
        self.copied += ANCHOR + bytes;
        if self.copied > MAX_COPIED_BYTES {
            let limit = MAX_COPIED_BYTES / MIB;
            return Err(Problem::OverLimit(format!("YAML aliases expand past the limit of {limit} MiB")));
        }
        self.spend(bytes)
    }

    /// Bounds the time spent on parsing a text again after an edit.
    pub fn may_reread(&mut self, bytes: usize) -> bool {
        self.reread += bytes;
        self.reread <= MAX_REREAD_BYTES
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Problem> {
        self.spent += bytes;
        if self.spent > MAX_BYTES {
            let limit = MAX_BYTES / MIB;
            return Err(Problem::OverLimit(format!(
                "too many nodes: once parsed they pass the limit of {limit} MiB; split the input"
            )));
        }
        Ok(())
    }
}

pub fn check_depth(depth: usize) -> Result<(), Problem> {
    if depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
}

pub fn too_deep() -> Problem {
    Problem::OverLimit(format!("nesting is deeper than the limit of {MAX_DEPTH} levels"))
}
