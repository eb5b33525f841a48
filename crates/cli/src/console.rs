//! What a long-running command tells its operator.
//!
//! `println!` would panic, and take an edge or a server down, when whoever reads the output goes away.

use std::io::{self, Write};

pub fn say(news: &str) {
    let _ = writeln!(io::stdout(), "cupo: {news}");
}

pub fn complain(problem: &str) {
    let _ = writeln!(io::stderr(), "cupo: {problem}");
}

pub fn complain_of_edit(problem: &str) {
    complain(&format!("{problem}; keeping the last good policy"));
}
