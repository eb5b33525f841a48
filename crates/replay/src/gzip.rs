//! Files that are gzipped.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::Scope;

use flate2::read::MultiGzDecoder;

const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Long enough to be worth waking a thread for.
const BLOCK_BYTES: u64 = 256 << 10;

pub type Input<'a> = Box<dyn Read + Send + 'a>;

/// What `input` holds, whether or not it is gzipped. With an `inflater`, that does the work.
pub fn contents<'a>(mut input: Input<'a>, inflater: Option<&Inflater<'a>>) -> io::Result<Input<'a>> {
    // By content, since standard input has no name.
    let mut start = Vec::new();
    input.by_ref().take(MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_gzipped = start == MAGIC;
    let whole = Cursor::new(start).chain(input);
    Ok(match (is_gzipped, inflater) {
        (false, _) => Box::new(whole),
        (true, None) => Box::new(MultiGzDecoder::new(whole)),
        (true, Some(inflater)) => Box::new(inflater.read_ahead(Box::new(MultiGzDecoder::new(whole)))),
    })
}

/// One thread that keeps a block ahead in every file. Inflating is a third of the work of reading a log.
pub struct Inflater<'a>(Sender<Job<'a>>);

struct Job<'a> {
    input: Input<'a>,
    block: Vec<u8>,
    /// What came after the block.
    failure: Option<io::Error>,
    done: SyncSender<Job<'a>>,
}

struct Ahead<'a> {
    jobs: Sender<Job<'a>>,
    done: Receiver<Job<'a>>,
    block: Cursor<Vec<u8>>,
    failure: Option<io::Error>,
}

impl<'a> Inflater<'a> {
    /// The thread ends once this and all of its files are dropped.
    pub fn start<'scope>(scope: &'scope Scope<'scope, '_>) -> Self
    where
        'a: 'scope,
    {
        let (sender, jobs) = channel::<Job<'a>>();
        scope.spawn(move || {
            for mut job in jobs {
                job.block.clear();
                job.failure = job.input.by_ref().take(BLOCK_BYTES).read_to_end(&mut job.block).err();
                let _ = job.done.clone().send(job);
            }
        });
        Self(sender)
    }

    fn read_ahead(&self, input: Input<'a>) -> Ahead<'a> {
        let (sender, done) = sync_channel(1);
        let _ = self.0.send(Job { input, block: Vec::new(), failure: None, done: sender });
        Ahead { jobs: self.0.clone(), done, block: Cursor::default(), failure: None }
    }
}

impl Read for Ahead<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.block.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            self.failure.take().map_or(Ok(()), Err)?;
            // Dropping the last job closed the channel.
            let Ok(mut job) = self.done.recv() else { return Ok(0) };
            std::mem::swap(self.block.get_mut(), &mut job.block);
            self.block.set_position(0);
            self.failure = job.failure.take();
            if self.failure.is_none() && self.block.get_ref().len() as u64 == BLOCK_BYTES {
                let _ = self.jobs.send(job);
            }
        }
    }
}
