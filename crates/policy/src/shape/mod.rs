//! Reads a TOML document into serde types without stopping at the first fault.
//!
//! The types are the only schema. A value that does not fit is noted and replaced by a stand-in, so that the
//! rest of the document is still read and the core can still check what it means.

mod deserializer;
mod mismatch;
mod node;

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::Deserialize;

use crate::diagnostic::Remark;
use crate::place::Place;
use crate::syntax::{Kind, Value};
use node::{Node, Reading};

/// What came of reading a document.
pub(crate) struct Shape<T> {
    /// Complete if there are no remarks; otherwise it holds stand-ins, or is absent.
    pub value: Option<T>,
    pub remarks: Vec<Remark>,
    /// Where `value` holds a stand-in or a guess at what was meant.
    pub guessed: BTreeSet<Place>,
}

/// Reads `document`. Readings that differ in `choice` use different stand-ins.
pub(crate) fn read<T: for<'de> Deserialize<'de>>(document: &Value<'_>, choice: usize) -> Shape<T> {
    let text = |text: String| Kind::Text(text.into());
    let (name, hash) = (text(format!("/stand-in-{choice}")), text(format!("{choice:064}")));
    let stand_ins = &[Kind::Integer(Some(1)), Kind::empty_list(), Kind::empty_table(), name, hash];
    let reading = Reading { stand_ins, choice, remarks: RefCell::default(), guessed: RefCell::default() };
    let value = Node::root(document, &reading).read().ok();
    Shape { value, remarks: reading.remarks.into_inner(), guessed: reading.guessed.into_inner() }
}
