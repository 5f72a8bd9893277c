//! Sorts texts by time while keeping only their times in memory.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

trait Storage: Read + Write + Seek {}
impl<T: Read + Write + Seek> Storage for T {}

/// Texts wait in memory until they take this much.
const MOST_IN_MEMORY: usize = 4 << 20;

/// Where one text is stored. The order of the fields is the order of the texts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    time: i64,
    offset: u64,
    length: usize,
}

/// Push every text, then sort, and then pop them.
#[derive(Default)]
pub struct Spool {
    memory: Cursor<Vec<u8>>,
    /// A temporary file with no name, which takes over from `memory`.
    file: Option<std::fs::File>,
    slots: Vec<Slot>,
}

impl Spool {
    pub fn push(&mut self, time: i64, text: &str) -> io::Result<()> {
        let held = self.memory.get_ref().len();
        // Where no file can be made, as in a read-only container, everything stays in memory.
        if (held..held + text.len()).contains(&MOST_IN_MEMORY)
            && let Ok(file) = tempfile::tempfile()
        {
            self.file.insert(file).write_all(std::mem::take(&mut self.memory).get_ref())?;
        }
        let offset = self.slots.last().map_or(0, |last| last.offset + last.length as u64);
        self.slots.push(Slot { time, offset, length: text.len() });
        self.storage().write_all(text.as_bytes())
    }

    pub fn sort(&mut self, is_newest_first: bool) {
        // Texts are popped from the end.
        self.slots.sort_unstable();
        if !is_newest_first {
            self.slots.reverse();
        }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn next_time(&self) -> Option<i64> {
        self.slots.last().map(|slot| slot.time)
    }

    pub fn pop(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(Slot { offset, length, .. }) = self.slots.pop() else { return Ok(None) };
        let (mut text, storage) = (vec![0; length], self.storage());
        storage.seek(SeekFrom::Start(offset))?;
        storage.read_exact(&mut text).map(|()| Some(text))
    }

    fn storage(&mut self) -> &mut dyn Storage {
        match &mut self.file {
            Some(file) => file,
            None => &mut self.memory,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_past_the_limit_leave_memory_and_come_back_by_time_and_then_as_pushed() {
        let mut spool = Spool::default();
        for (time, letter) in [(3, "a"), (1, "b"), (2, "c"), (1, "d"), (0, "e")] {
            spool.push(time, &letter.repeat(MOST_IN_MEMORY / 2)).unwrap();
        }
        assert_eq!(spool.memory.get_ref().capacity(), 0);
        spool.sort(false);
        let texts = std::iter::from_fn(|| spool.pop().unwrap());
        assert_eq!(Vec::from_iter(texts.flat_map(|it| [it[0], it[it.len() - 1]])), b"eebbddccaa");
    }
}
