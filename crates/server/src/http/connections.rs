//! Accepting connections, and bounding how many there are and how long a client may keep one waiting.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::Request;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};

use super::exchange::Failure;
use super::pace::Paced;
use crate::ErrorKind;

/// Longer than the minute for which edges and load balancers keep an idle connection, so that they close it
/// first, and never send a call on one that the server is closing.
const PATIENCE: Duration = Duration::from_secs(75);
/// An Envoy worker keeps about three. Each may hold [`MAX_HEAD_BYTES`] of memory with no token at all.
const MAX_CONNECTIONS: u64 = 20_000;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// How long the calls in hand get to finish. A long poll is not worth waiting for: its edge asks again.
const GRACE: Duration = Duration::from_secs(1);
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// Answers with `router` until `stop`.
pub async fn listen(listener: TcpListener, router: Router, stop: impl Future<Output = ()>) -> io::Result<()> {
    listen_with_patience(listener, router, PATIENCE, stop).await
}

/// As [`listen`]. A client has `patience` for a request's head, and for each stretch of a body or a reply.
pub async fn listen_with_patience(
    listener: TcpListener,
    router: Router,
    patience: Duration,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    // A quarter of the descriptors is kept for the databases.
    let most = (rlimit::increase_nofile_limit(2 * MAX_CONNECTIONS)? * 3 / 4).min(MAX_CONNECTIONS);
    let (places, stopping) = (Arc::new(Semaphore::new(most as usize)), watch::Sender::new(()));
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let Ok((stream, peer)) = accepted else {
            tokio::time::sleep(ACCEPT_AGAIN_AFTER).await;
            continue;
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
            let _ = turn_away(stream, most);
            continue;
        };
        let served = converse(stream, peer, router.clone(), patience, stopping.subscribe());
        tokio::spawn(async move {
            served.await;
            drop(place);
        });
    }
    drop(listener);
    stopping.send_replace(());
    let _ = tokio::time::timeout(GRACE, stopping.closed()).await;
    Ok(())
}

async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    patience: Duration,
    mut stopping: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let answer = service_fn(|mut request: Request<_>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request.map(|body| Paced::new(body, patience)))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(Paced::new(stream, patience)), answer);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

/// Without reading the request, which would take a connection that there is no room for.
fn turn_away(stream: TcpStream, most: u64) -> io::Result<()> {
    let cause = format!("the server has its {most} connections open, and takes no more");
    let body = serde_json::to_string(&Failure { error: ErrorKind::ServiceUnavailable.because(cause) })?;
    let head = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nconnection: close";
    stream.into_std()?.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
