//! Notices that a file has changed and then stopped changing.
//!
//! It asks for the file's metadata instead of subscribing to events, which sees an editor's rename, a
//! Kubernetes volume's swapped link and a network disk alike.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Half a policy can be a valid policy, so a file is read only after it has been still for this long.
const QUIET: Duration = Duration::from_millis(500);

pub struct Watch {
    path: PathBuf,
    seen: Option<Stamp>,
    /// When `seen` last changed, until that change has been reported.
    changed_at: Option<Instant>,
}

/// The inode, the size, and when the inode last changed, which unlike the modification time no tool can set.
type Stamp = (u64, u64, i64, i64);

impl Watch {
    /// Create it before the first reading of the file, so that no edit falls between the two.
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), seen: stamp(path), changed_at: None }
    }

    /// What `read` makes of the file, once for each burst of changes.
    pub fn reread<T>(&mut self, now: impl Fn() -> Instant, read: impl FnOnce(&Path) -> T) -> Option<T> {
        let contents = self.settled(now()).then(|| read(&self.path))?;
        // If it was written to meanwhile, what was read may be half of it.
        (!self.changed(now())).then_some(contents)
    }

    /// True once for each burst of changes, when it is over.
    fn settled(&mut self, now: Instant) -> bool {
        self.changed(now);
        self.changed_at.take_if(|at| now.duration_since(*at) >= QUIET).is_some()
    }

    /// Whether the file differs from the last look.
    fn changed(&mut self, now: Instant) -> bool {
        let current = stamp(&self.path);
        let changed = current != self.seen;
        if changed {
            (self.seen, self.changed_at) = (current, Some(now));
        }
        changed
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_a_slow_write_once_it_is_over() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watch = Watch::new(file.path());
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        assert!(!watch.settled(at(0)));

        std::fs::write(file.path(), "half").unwrap();
        assert!(!watch.settled(at(1000)));
        std::fs::write(file.path(), "half and the rest").unwrap();
        assert!(!watch.settled(at(1400)));
        assert!(!watch.settled(at(1800)));
        assert!(watch.settled(at(1900)));
        assert!(!watch.settled(at(9000)));
    }

    #[test]
    fn reads_again_a_file_that_was_written_to_while_it_was_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watch = Watch::new(file.path());
        let start = Instant::now();
        let at = |ms| move || start + Duration::from_millis(ms);
        let read = |path: &Path| std::fs::read_to_string(path).unwrap();

        std::fs::write(file.path(), "half").unwrap();
        assert_eq!(watch.reread(at(0), read), None);
        assert_eq!(watch.reread(at(500), |path| std::fs::write(path, "half and the rest").unwrap()), None);
        assert_eq!(watch.reread(at(1000), read).unwrap(), "half and the rest");
    }
}
