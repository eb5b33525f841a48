//! From the parser's events to a tree. After a fault the tree serves only to find more.

use std::borrow::Cow;
use std::mem::{swap, take};

use toml_datetime::Datetime;
use toml_parser::decoder::{Encoding, ScalarKind};
use toml_parser::parser::EventReceiver;
use toml_parser::{ErrorSink, ParseError, Raw, Source, Span};

use super::tree::{Kind, Name, Origin, TOO_WIDE, Table, Value};

/// A value takes up to 80 bytes here, and can be written in two.
const MAX_VALUES: usize = 5_000_000;
/// Bounds the recursion of the parser, and of all that walks the tree.
const MAX_DEPTH: usize = 80;
/// A fault may quote a text, and there may be many.
const MAX_TEXT_BYTES: usize = 64 << 10;
pub(super) const TOO_WORDY: &str = "a name or a text has at most 64 KiB";
pub(super) const TOO_MANY: &str = "a policy has at most 5,000,000 values";
pub(super) const TOO_DEEP: &str = "a policy has at most 80 levels of nesting";

pub(super) struct Builder<'a> {
    source: Source<'a>,
    root: Table<'a>,
    /// The path of the header in force, unless that has a fault.
    header: Vec<Name<'a>>,
    has_header: bool,
    header_start: Span,
    /// The parts so far of the name that is being read.
    name: Vec<Name<'a>>,
    /// The brackets and braces that are open, each with the name that it will be given.
    open: Vec<(Vec<Name<'a>>, Value<'a>)>,
    values: usize,
    is_full: bool,
}

impl<'a> Builder<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self {
            source,
            root: Table::default(),
            header: Vec::new(),
            has_header: true,
            header_start: Span::default(),
            name: Vec::new(),
            open: Vec::new(),
            values: 0,
            is_full: false,
        }
    }

    /// Whether a limit of size was passed, after which nothing more is kept.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn finish(self) -> Value<'a> {
        Value::made_up(Kind::Table(self.root, Origin::Header))
    }

    fn raw(&self, span: Span, encoding: Option<Encoding>) -> Raw<'a> {
        let text = self.source.input().get(span.start()..span.end()).unwrap_or_default();
        Raw::new_unchecked(text, encoding, span)
    }

    /// Counts a value, and says whether to keep it.
    fn admit(&mut self, span: Span, errors: &mut dyn ErrorSink) -> bool {
        self.values += 1;
        let depth = |(name, _): &(Vec<Name<'a>>, _)| name.len().max(1);
        if self.values > MAX_VALUES {
            self.refuse(TOO_MANY, span, errors);
        } else if self.header.len() + self.open.iter().map(depth).sum::<usize>() + self.name.len().max(1)
            > MAX_DEPTH
        {
            self.refuse(TOO_DEEP, span, errors);
        }
        !self.is_full
    }

    fn measure(&mut self, text: &str, span: Span, errors: &mut dyn ErrorSink) {
        if text.len() > MAX_TEXT_BYTES {
            self.refuse(TOO_WORDY, span, errors);
        }
    }

    fn refuse(&mut self, limit: &'static str, span: Span, errors: &mut dyn ErrorSink) {
        if !self.is_full {
            errors.report_error(ParseError::new(limit).with_unexpected(span));
        }
        self.is_full = true;
    }

    fn report(&mut self, result: Result<(), ParseError>, errors: &mut dyn ErrorSink) {
        let Err(error) = result else { return };
        // Each further field would be the same fault.
        self.is_full |= error.description() == TOO_WIDE;
        errors.report_error(error);
    }

    fn start_header(&mut self, span: Span) {
        self.header.clear();
        self.name.clear();
        self.open.clear();
        (self.has_header, self.header_start) = (false, span);
    }

    fn end_header(&mut self, span: Span, is_list: bool, errors: &mut dyn ErrorSink) {
        let span = self.header_start.append(span);
        let is_admitted = self.admit(span, errors);
        swap(&mut self.header, &mut self.name);
        let Some((last, parents)) = self.header.split_last().filter(|_| is_admitted) else { return };
        let add = if is_list { Table::append } else { Table::define };
        let added = self.root.under(parents).and_then(|table| add(table, last, span));
        self.has_header = added.is_ok();
        self.report(added, errors);
    }

    fn start_value(&mut self, span: Span, kind: Kind<'a>, errors: &mut dyn ErrorSink) -> bool {
        let is_admitted = self.admit(span, errors);
        if is_admitted {
            self.open.push((take(&mut self.name), Value::new(span, kind)));
        }
        is_admitted
    }

    fn end_value(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        let Some((name, mut value)) = self.open.pop() else { return };
        if let Kind::List(items, _) = &mut value.kind {
            items.shrink_to_fit();
        }
        self.name = name;
        self.put(Value::new(Span::new_unchecked(value.span().start, span.end()), value.kind), errors);
    }

    fn put(&mut self, value: Value<'a>, errors: &mut dyn ErrorSink) {
        let added = match self.open.last_mut().map(|(_, parent)| &mut parent.kind) {
            _ if self.is_full => Ok(()),
            Some(Kind::List(items, _)) => {
                items.push(value);
                Ok(())
            }
            Some(Kind::Table(table, _)) => table.assign(&self.name, value),
            None if self.has_header => {
                self.root.under(&self.header).and_then(|table| table.assign(&self.name, value))
            }
            _ => Ok(()),
        };
        self.name.clear();
        self.report(added, errors);
    }
}

impl EventReceiver for Builder<'_> {
    fn std_table_open(&mut self, span: Span, _: &mut dyn ErrorSink) {
        self.start_header(span);
    }

    fn std_table_close(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.end_header(span, false, errors);
    }

    fn array_table_open(&mut self, span: Span, _: &mut dyn ErrorSink) {
        self.start_header(span);
    }

    fn array_table_close(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.end_header(span, true, errors);
    }

    fn inline_table_open(&mut self, span: Span, errors: &mut dyn ErrorSink) -> bool {
        self.start_value(span, Kind::empty_table(), errors)
    }

    fn inline_table_close(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.end_value(span, errors);
    }

    fn array_open(&mut self, span: Span, errors: &mut dyn ErrorSink) -> bool {
        self.start_value(span, Kind::empty_list(), errors)
    }

    fn array_close(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.end_value(span, errors);
    }

    fn simple_key(&mut self, span: Span, encoding: Option<Encoding>, errors: &mut dyn ErrorSink) {
        if self.name.len() == MAX_DEPTH {
            return self.refuse(TOO_DEEP, span, errors);
        }
        let mut text = Cow::Borrowed("");
        self.raw(span, encoding).decode_key(&mut text, errors);
        self.measure(&text, span, errors);
        // Each part before the last may be a new table.
        self.values += usize::from(!self.name.is_empty());
        self.name.push(Name { text, span });
    }

    fn scalar(&mut self, span: Span, encoding: Option<Encoding>, errors: &mut dyn ErrorSink) {
        if !self.admit(span, errors) {
            return;
        }
        let mut text = Cow::Borrowed("");
        let kind = self.raw(span, encoding).decode_scalar(&mut text, errors);
        self.measure(&text, span, errors);
        let kind = match kind {
            ScalarKind::String => Kind::Text(text),
            ScalarKind::Boolean(flag) => Kind::Flag(flag),
            ScalarKind::Float => Kind::Float(text),
            ScalarKind::Integer(radix) => Kind::Integer(i64::from_str_radix(&text, radix.value()).ok()),
            ScalarKind::DateTime => match text.parse::<Datetime>() {
                Ok(instant) => Kind::Text(instant.to_string().into()),
                Err(error) => {
                    errors.report_error(ParseError::new(error.to_string()).with_unexpected(span));
                    Kind::Text(text)
                }
            },
        };
        self.put(Value::new(span, kind), errors);
    }

    /// Forgets a name that got no value.
    fn value_sep(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.name.clear();
    }

    /// The same, outside braces.
    fn newline(&mut self, _: Span, _: &mut dyn ErrorSink) {
        if self.open.is_empty() {
            self.name.clear();
        }
    }
}
