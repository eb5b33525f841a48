//! A load balancer that knows only TCP.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::loopback::accept_all;

/// Hands each connection to the next replica in turn, until this process ends.
pub struct Balancer {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl Balancer {
    pub fn start(replicas: &[SocketAddr]) -> Self {
        let connections = Arc::<AtomicUsize>::default();
        let (replicas, turns) = (replicas.to_vec(), Arc::clone(&connections));
        let address = accept_all(move |client| {
            let replica = replicas[turns.fetch_add(1, Ordering::Relaxed) % replicas.len()];
            TcpStream::connect(replica).map(|replica| join(client, &replica))
        });
        Self { address, connections }
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

fn join(client: &TcpStream, replica: &TcpStream) {
    let pour = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| pour(client, replica));
        pour(replica, client);
    });
}
