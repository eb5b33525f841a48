//! Giving up on a client that sends a body, or reads a reply, too slowly.
//!
//! Neither has a deadline as a whole, so a large import over a slow link takes as long as it needs, and the
//! time that the server spends thinking or holding a long poll never counts.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use crate::{Error, ErrorKind};

/// What must move before the patience runs out. More than a byte, or a trickle would never end.
const STRETCH_BYTES: usize = 16 << 10;

/// A request's body, or the writing half of a connection.
pub struct Paced<T> {
    inner: T,
    patience: Duration,
    /// Set at the first wait of a stretch, so that a prompt client costs no timer.
    deadline: Option<Pin<Box<Sleep>>>,
    moved: usize,
}

impl<T> Paced<T> {
    pub fn new(inner: T, patience: Duration) -> Self {
        Self { inner, patience, deadline: None, moved: 0 }
    }

    fn advance(&mut self, bytes: usize) {
        self.moved += bytes;
        if self.moved >= STRETCH_BYTES {
            (self.deadline, self.moved) = (None, 0);
        }
    }

    fn poll_deadline(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.deadline.get_or_insert_with(|| Box::pin(sleep(self.patience))).as_mut().poll(context)
    }
}

impl Body for Paced<Incoming> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.inner).poll_frame(context) else {
            ready!(self.poll_deadline(context));
            let (least, seconds) = (STRETCH_BYTES >> 10, self.patience.as_secs());
            let cause = format!("the body came too slowly: less than {least} KiB in {seconds} s");
            return Poll::Ready(Some(Err(ErrorKind::RequestTimeout.because(cause))));
        };
        if let Some(Ok(frame)) = &frame {
            self.advance(frame.data_ref().map_or(0, Bytes::len));
        }
        Poll::Ready(
            frame.map(|frame| frame.map_err(|_| Error::invalid("the body breaks off before its end"))),
        )
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

impl AsyncRead for Paced<TcpStream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl AsyncWrite for Paced<TcpStream> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match Pin::new(&mut self.inner).poll_write_vectored(context, slices) {
            Poll::Ready(written) => Poll::Ready(written.inspect(|&bytes| self.advance(bytes))),
            Poll::Pending => self.poll_deadline(context).map(|()| Err(io::ErrorKind::TimedOut.into())),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// All that there was to say is written, which also ends a stretch.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.advance(STRETCH_BYTES);
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
