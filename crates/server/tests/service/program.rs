//! The real `cupo serve`, with little memory and few descriptors.

use std::fs;
use std::net::SocketAddr;

use cupo_blackbox::{Client, Process, Reply, capped_cupo, scratch_dir};

use crate::office::{ADMIN_TOKEN, EDGE_TOKEN, example};

pub struct Program {
    pub address: SocketAddr,
    _process: Process,
}

impl Program {
    pub const DESCRIPTORS: usize = 200;

    pub fn start() -> Self {
        let folder = scratch_dir();
        fs::write(folder.join("cupo.toml"), example("org-sliding")).unwrap();
        let mut command = capped_cupo(512, Self::DESCRIPTORS);
        command.current_dir(folder).args(["serve", "--listen", "0"]);
        let mut process =
            Process::spawn(command.env("CUPO_ADMIN_TOKEN", ADMIN_TOKEN).env("CUPO_EDGE_TOKEN", EDGE_TOKEN));
        let line = process.wait_for_line("cupo: serving on http://");
        let address =
            line.split("http://").nth(1).unwrap().split([' ', '/']).next().unwrap().parse().unwrap();
        Self { address, _process: process }
    }

    /// `line` is a method and a path, which decides the token.
    pub fn call(&self, line: &str, body: impl AsRef<[u8]>) -> Reply {
        let (method, path) = line.split_once(' ').unwrap();
        let token = if path.starts_with("/edge") { EDGE_TOKEN } else { ADMIN_TOKEN };
        let client = Client::new(self.address).with_header("Authorization", format!("Bearer {token}"));
        client.connect().send(method, path.as_bytes(), body.as_ref())
    }

    /// What `make` gives is taken at `limit`, and refused with `words` just past it.
    #[track_caller]
    pub fn holds<B: AsRef<[u8]>>(&self, line: &str, limit: usize, words: &str, make: impl Fn(usize) -> B) {
        let (past, at) = (self.call(line, make(limit + 1)), self.call(line, make(limit)));
        assert!(
            (400..500).contains(&past.status()) && past.text().contains(words),
            "{:.500}",
            past.to_string()
        );
        assert!(at.status() < 400, "{:.500}", at.to_string());
    }
}
