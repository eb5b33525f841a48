//! One value of the document, and the faults that are noted against it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::mismatch::Mismatch;
use crate::MAX_FAULTS;
use crate::diagnostic::Remark;
use crate::place::{Component, Place, Trail};
use crate::syntax::{Kind, Value};

/// What all the nodes of one reading share.
pub(super) struct Reading<'a> {
    /// A number, a list, a table, a name or path, and a hash: the first that a type takes stands in for it.
    pub stand_ins: &'a [Kind<'a>],
    /// Which stands in, where a type takes several.
    pub choice: usize,
    pub remarks: RefCell<Vec<Remark>>,
    pub guessed: RefCell<BTreeSet<Place>>,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub value: &'a Value<'a>,
    pub trail: Trail<'a>,
    /// Required fields that this table lacks, to be given stand-ins.
    pub missing: &'a [&'static str],
    /// A stand-in's own faults are nobody's mistake, and go unreported.
    pub standing_in: bool,
    pub reading: &'a Reading<'a>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Value<'a>, reading: &'a Reading<'a>) -> Self {
        Self { value, trail: Trail::Root, missing: &[], standing_in: false, reading }
    }

    pub fn child<'b>(&'b self, step: Component<&'b str>, value: &'b Value<'b>) -> Node<'b> {
        Node { value, trail: Trail::Below(&self.trail, step), missing: &[], ..*self }
    }

    pub fn note(&self, offset: usize, message: String, hint: String) {
        if !self.standing_in {
            self.reading.remarks.borrow_mut().push(Remark { offset, message, hint });
        }
    }

    /// Whether so much is wrong that no more of a list is worth reading.
    pub fn is_hopeless(&self) -> bool {
        self.reading.remarks.borrow().len() > MAX_FAULTS
    }

    pub fn note_guess(&self) {
        self.reading.guessed.borrow_mut().insert(self.trail.place());
    }

    pub fn note_at(&self, offset: usize, mismatch: Mismatch) {
        if let Mismatch::Invalid { problem, hint } = mismatch {
            self.note(offset, format!("{} {problem}", self.trail.subject()), hint);
        }
    }
}
