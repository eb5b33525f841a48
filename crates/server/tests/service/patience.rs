//! Slow clients, against a server with less patience than the real one.

use std::convert::Infallible;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::Duration;

use axum::body::Body;
use axum::routing::get;
use cupo_blackbox::{PATIENCE, eventually, scratch_dir};
use cupo_server::{DataFolder, Service, Settings, http};
use futures_util::stream;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::office::{ADMIN_TOKEN, EDGE_TOKEN, example, policy};

/// Shorter than a long poll, and far longer than any pause of a client that keeps up.
const SHORT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);

struct Server {
    address: SocketAddr,
    /// Hangs up when the reply to `/endless` is dropped.
    endless: mpsc::Receiver<()>,
    _runtime: Runtime,
}

impl Server {
    fn start() -> Self {
        let (folder, settings) =
            (DataFolder::lock(&scratch_dir()).unwrap(), Settings::new(ADMIN_TOKEN, EDGE_TOKEN));
        let service = Arc::new(Service::open(folder, policy(&example("org-sliding")), settings).unwrap());
        let (alive, endless) = mpsc::channel();
        let alive = Arc::new(parking_lot::Mutex::new(Some(alive)));
        let reply = async move || {
            let alive = alive.lock().take();
            Body::from_stream(stream::repeat_with(move || {
                let _ = &alive;
                Ok::<_, Infallible>(vec![0; 64 << 10])
            }))
        };
        let (runtime, router) =
            (Runtime::new().unwrap(), http::router(&service).route("/endless", get(reply)));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(http::listen_with_patience(listener, router, SHORT, std::future::pending()));
        Self { address, endless, _runtime: runtime }
    }

    fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, line: &str, token: &str, length: usize) -> TcpStream {
        let headers =
            format!("authorization: Bearer {token}\r\nconnection: close\r\ncontent-length: {length}");
        self.send(&format!("{line} HTTP/1.1\r\n{headers}\r\n\r\n"))
    }
}

/// All that the server says before it hangs up.
fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_client_that_stalls_or_trickles_is_cut_off() {
    let server = Server::start();
    let (silent, idle) = (server.send(""), server.send("GET /healthz HTTP/1.1\r\n\r\n"));
    let (stalled, _unread) =
        (server.ask("POST /admin/v1/import", ADMIN_TOKEN, 9), server.ask("GET /endless", "", 0));
    let mut trickles =
        [server.send("GET /healthz HTTP/1.1\r\nslow: "), server.ask("POST /login", "", 60_000)];
    eventually("no byte is taken", || {
        trickles.each_mut().map(|slow| slow.write_all(b"a").is_err()) == [true; 2]
    });
    assert_eq!(rest(silent), "");
    assert!(rest(idle).ends_with("ok\n"));
    let refusal = rest(stalled);
    assert!(refusal.starts_with("HTTP/1.1 408") && refusal.contains("less than 16 KiB in 3 s"), "{refusal}");
    assert_eq!(server.endless.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn a_long_poll_and_transfers_that_keep_moving_outlast_the_patience() {
    let (server, rounds, padding) = (Server::start(), 45, [b' '; 16 << 10]);
    let poll = server.ask("GET /edge/v1/changes?after=0&wait=true", EDGE_TOKEN, 0);
    let csv = "org,plan\ninitech,Start";
    let mut upload = server.ask("POST /admin/v1/import", ADMIN_TOKEN, csv.len() + rounds * padding.len());
    let mut download = server.ask("GET /endless", "", 0);
    upload.write_all(csv.as_bytes()).unwrap();
    for _ in 0..rounds {
        sleep(PAUSE);
        upload.write_all(&padding).unwrap();
        download.read_exact(&mut vec![0; 1 << 20]).unwrap();
    }
    assert_eq!(server.endless.try_recv(), Err(mpsc::TryRecvError::Empty));
    assert!(rest(upload).contains("\"orgs\":1"));
    assert!(rest(poll).starts_with("HTTP/1.1 200"));
}
