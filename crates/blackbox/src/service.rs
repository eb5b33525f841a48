//! A small HTTP service beside the API, such as one that authorises requests or holds a file.

use std::io::{self, BufReader, Write};
use std::net::TcpStream;

use crate::loopback::accept_all;
use crate::message::Message;

/// A status, header lines that each end in CRLF, and a body.
pub type Answer = (u16, String, Vec<u8>);

/// Serves until this process ends, and returns `http://ADDRESS`.
pub fn serve(answer: impl Fn(&Message) -> Answer + Send + Sync + 'static) -> String {
    format!("http://{}", accept_all(move |stream| converse(stream, &answer)))
}

/// Returns the URL of `contents`. Any other path is a 404.
pub fn serve_file(path: &'static str, contents: Vec<u8>) -> String {
    let answer = move |request: &Message| match request.path() == path {
        true => (200, String::new(), contents.clone()),
        false => (404, String::new(), Vec::new()),
    };
    serve(answer) + path
}

fn converse(mut stream: &TcpStream, answer: impl Fn(&Message) -> Answer) -> io::Result<()> {
    let mut wire = BufReader::new(stream);
    loop {
        let mut request = Message::read_head(&mut wire)?;
        request.read_body(&mut wire)?;
        let (status, headers, body) = answer(&request);
        let head = format!("HTTP/1.1 {status} Service\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
        stream.write_all(&[head.as_bytes(), &body].concat())?;
    }
}
