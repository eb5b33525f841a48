//! The lines of a file.

use std::io::{self, ErrorKind, Read};
use std::mem::take;
use std::ops::Range;

use memchr::memchr;

use crate::gzip::Input;

/// More than Envoy accepts in all of a request's headers.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// A byte order mark and a carriage return, which do not count.
const FRAME_BYTES: usize = 4;
pub const TOO_LONG: &str = "the line is longer than 1 MiB";
/// Small enough to stay in the processor's cache between the read and the parse.
const READ_BYTES: usize = 128 << 10;

/// A line's number, and its text unless it is too long.
pub type Line<'a> = (u64, Option<&'a [u8]>);

pub struct Lines<'a> {
    input: Input<'a>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    number: u64,
    /// The rest of a line that was too long is still to come.
    is_skipping: bool,
    /// One that the sample met, kept until reading gets there.
    failure: Option<io::Error>,
}

impl<'a> Lines<'a> {
    pub fn new(input: Input<'a>) -> Self {
        Self {
            input,
            buffer: vec![0; READ_BYTES],
            unread: 0..0,
            number: 0,
            is_skipping: false,
            failure: None,
        }
    }

    /// The first lines that are not blank, which are still to be read afterwards.
    pub fn sample(&mut self) -> io::Result<Vec<&[u8]>> {
        let Some(first) = self.next_range()? else { return Ok(Vec::new()) };
        (self.unread.start, self.number, self.is_skipping) = (first.start, self.number - 1, false);
        while self.unread.len() < READ_BYTES {
            match self.fill() {
                Ok(true) => continue,
                ended => self.failure = ended.err(),
            }
            break;
        }
        let lines = self.buffer[self.unread.clone()].split(|&byte| byte == b'\n');
        Ok(lines.map(content).filter(|line| !line.is_empty()).collect())
    }

    /// The number of the last line that was read.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The next line that is not blank.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let Some(line) = self.next_range()? else { return Ok(None) };
        let text = Some(content(&self.buffer[line]))
            .filter(|text| !self.is_skipping && text.len() <= MAX_LINE_BYTES);
        Ok(Some((self.number, text)))
    }

    /// A line that is too long is told of at once, since it may never end.
    fn next_range(&mut self) -> io::Result<Option<Range<usize>>> {
        let mut searched = 0;
        loop {
            let Range { start, end } = self.unread;
            let (line, next) = match memchr(b'\n', &self.buffer[start + searched..end]) {
                Some(length) => (start..start + searched + length, start + searched + length + 1),
                None if !self.is_skipping && self.unread.len() > MAX_LINE_BYTES + FRAME_BYTES => {
                    (self.is_skipping, self.number) = (true, self.number + 1);
                    return Ok(Some(start..end));
                }
                None => {
                    if self.is_skipping {
                        self.unread = 0..0;
                    }
                    searched = self.unread.len();
                    if self.fill()? {
                        continue;
                    }
                    if self.unread.is_empty() {
                        return Ok(None);
                    }
                    (self.unread.clone(), self.unread.end)
                }
            };
            (self.unread.start, searched) = (next, 0);
            if !take(&mut self.is_skipping) {
                self.number += 1;
                if !content(&self.buffer[line.clone()]).is_empty() {
                    return Ok(Some(line));
                }
            }
        }
    }

    /// Reads more after what is unread, and returns whether there was any.
    fn fill(&mut self) -> io::Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.buffer.len() {
            self.buffer.resize(self.buffer.len() + READ_BYTES, 0);
        }
        loop {
            match self.input.read(&mut self.buffer[self.unread.end..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => {
                    let length = result?;
                    self.unread.end += length;
                    return Ok(length > 0);
                }
            }
        }
    }
}

/// What a file's first line gives away of a way of saving that cannot be read.
pub fn wrong_saving(line: &[u8]) -> Option<&'static str> {
    match line {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("the file is in UTF-16; save it in UTF-8"),
        _ if line.contains(&b'\r') => {
            Some("its lines end in a carriage return alone; save it with LF or CRLF")
        }
        b"[" | [b'[', b'{', ..] => Some("it is one JSON list; `jq -c '.[]'` puts each object on a line"),
        _ => None,
    }
}

fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}
