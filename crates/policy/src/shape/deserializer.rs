//! A node as a serde deserializer that recovers from faults.
//!
//! serde's containers ask for each item by type (`next_element`, `next_entry`), which is what allows a second try
//! with a stand-in. A seed can be used only once, so those calls get no recovery.

use std::marker::PhantomData;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Unexpected,
    Visitor,
};

use super::mismatch::{LIST, Mismatch, TABLE};
use super::node::Node;
use crate::place::Component;
use crate::spelling;
use crate::syntax::{Entry, Kind, Table, Value};

/// A field of the plugin's configuration that a policy file cannot have.
const INTERNAL: &str = "edge";

impl Node<'_> {
    /// This value as a `T`, or else a stand-in.
    pub fn read<'de, T: Deserialize<'de>>(self) -> Result<T, Mismatch> {
        self.read_as_written().or_else(|mismatch| {
            self.note_at(self.value.span().start, mismatch);
            self.stand_in()
        })
    }

    /// serde names one missing field at a time, so a table is read again for each.
    fn read_as_written<'de, T: Deserialize<'de>>(self) -> Result<T, Mismatch> {
        let mut missing = Vec::new();
        loop {
            let noted = self.reading.remarks.borrow().len();
            match T::deserialize(Node { missing: &missing, ..self }) {
                Err(Mismatch::MissingField(field)) if !missing.contains(&field) => {
                    self.reading.remarks.borrow_mut().truncate(noted);
                    missing.push(field);
                }
                result => return result,
            }
        }
    }

    fn stand_in<'de, T: Deserialize<'de>>(self) -> Result<T, Mismatch> {
        self.note_guess();
        let attempt = |kind: Kind<'_>| {
            let value = Value::made_up(kind);
            Node { value: &value, standing_in: true, ..self }.read_as_written()
        };
        let choice = self.reading.choice;
        // Any type but a boolean refuses this, and in doing so may give examples of what it takes.
        attempt(Kind::Flag(choice % 2 == 1)).or_else(|refusal| {
            let mut examples = refusal.examples();
            let turns = choice.checked_rem(examples.len()).unwrap_or(0);
            examples.rotate_left(turns);
            let examples = examples.into_iter().map(|example| Kind::Text(example.into()));
            let others = self.reading.stand_ins.iter().cloned();
            examples.chain(others).find_map(|value| attempt(value).ok()).ok_or(Mismatch::Noted)
        })
    }

    fn wrong_type(&self, wanted: &str) -> Mismatch {
        let found = match &self.value.kind {
            Kind::Text(text) => Unexpected::Str(text),
            Kind::Integer(_) => Unexpected::Unsigned(0),
            Kind::Float(_) => Unexpected::Float(0.0),
            Kind::Flag(flag) => Unexpected::Bool(*flag),
            Kind::List(..) => Unexpected::Seq,
            Kind::Table(..) => Unexpected::Map,
        };
        Mismatch::wrong_type(found, wanted)
    }
}

/// In Spanish 1.000 is a thousand, and to TOML it is one.
fn may_group_thousands(number: &str) -> bool {
    number.split_once('.').is_some_and(|(whole, rest)| whole != "0" && rest.len() == 3)
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.value.kind {
            Kind::Text(text) => visitor.visit_str(text),
            Kind::Flag(flag) => visitor.visit_bool(*flag),
            Kind::Float(number) if may_group_thousands(number) => Err(Mismatch::custom(format!(
                "the point in {number} could mark thousands or decimals; write the number without it"
            ))),
            Kind::Float(number) => visitor.visit_f64(number.parse().map_err(Mismatch::custom)?),
            Kind::Integer(Some(negative @ ..0)) => visitor.visit_i64(*negative),
            Kind::Integer(Some(number)) => visitor.visit_u64(number.cast_unsigned()),
            Kind::Integer(None) => Err(Mismatch::too_large()),
            Kind::List(items, _) => visitor.visit_seq(Items::new(self, items)),
            Kind::Table(table, _) => visitor.visit_map(Entries::new(self, table, None)),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match &self.value.kind {
            Kind::Table(table, _) => visitor.visit_map(Entries::new(self, table, Some(fields))),
            _ => Err(self.wrong_type(TABLE)),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if !matches!(self.value.kind, Kind::Table(..)) || self.standing_in {
            return self.deserialize_any(visitor);
        }
        // `[limits]` for `[[limits]]`: the table is surely the one entry, and what refers to it is right.
        self.note_at(self.value.span().start, self.wrong_type(LIST));
        self.note_guess();
        visitor.visit_seq(Items::new(self, std::slice::from_ref(self.value)))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map enum identifier ignored_any
    }
}

struct Items<'a> {
    list: Node<'a>,
    items: std::iter::Enumerate<std::slice::Iter<'a, Value<'a>>>,
}

impl<'a> Items<'a> {
    fn new(list: Node<'a>, items: &'a [Value<'a>]) -> Self {
        Self { list, items: items.iter().enumerate() }
    }

    fn next(&mut self) -> Option<Node<'_>> {
        let (index, item) = self.items.next().filter(|_| !self.list.is_hopeless())?;
        Some(self.list.child(Component::Index(index), item))
    }
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Mismatch;

    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Mismatch> {
        self.next().map(Node::read).transpose()
    }

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Mismatch> {
        self.next().map(|item| seed.deserialize(item)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

struct Entries<'a> {
    node: Node<'a>,
    table: &'a Table<'a>,
    entries: std::slice::Iter<'a, Entry<'a>>,
    /// The names allowed here, unless any name is.
    fields: Option<&'static [&'static str]>,
    missing: std::slice::Iter<'a, &'static str>,
    /// Fields already taken to be what a misspelt name meant.
    corrected: Vec<&'static str>,
    /// The entry whose name was handed out last. A missing field has no value.
    current: (&'a str, Option<&'a Value<'a>>),
}

impl<'a> Entries<'a> {
    fn new(node: Node<'a>, table: &'a Table<'a>, fields: Option<&'static [&'static str]>) -> Self {
        let (entries, missing) = (table.entries().iter(), node.missing.iter());
        Self { node, table, entries, fields, missing, corrected: Vec::new(), current: ("", None) }
    }

    fn advance(&mut self) -> Option<(&'a str, Option<&'a Value<'a>>)> {
        while let Some(entry) = self.entries.next() {
            if let Some(field) = self.field_named(entry) {
                return Some((field, Some(&entry.value)));
            }
        }
        let field = self.missing.next()?;
        let message = format!("{} lacks `{field}`", self.node.trail.subject());
        self.node.note(self.node.value.span().start, message, format!("add `{field}`, which has no default"));
        Some((field, None))
    }

    /// The field that `name` is, or was meant to be. A typo is then one fault, not an unknown and a missing field.
    fn field_named(&mut self, Entry { name, at, value }: &'a Entry<'a>) -> Option<&'a str> {
        let written: &str = name;
        let Some(fields) = self.fields.filter(|fields| written == INTERNAL || !fields.contains(&written))
        else {
            return Some(written);
        };
        let fields = &fields.iter().copied().filter(|field| *field != INTERNAL).collect::<Vec<_>>();
        let message = format!("unknown field `{written}` in {}", self.node.trail.subject());
        self.node.note(*at, message, spelling::hint(written, fields));

        let meant = spelling::nearest(written, fields)?;
        let taken = self.table.entry(meant).is_some() || self.corrected.contains(&meant);
        // Others may refer to what it holds, as to a `[[plan]]` among `[[plans]]`.
        if matches!(value.kind, Kind::List(..) | Kind::Table(..)) {
            self.node.child(Component::Field(meant), value).note_guess();
        }
        (!taken).then(|| {
            self.corrected.push(meant);
            meant
        })
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mismatch;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Mismatch> {
        let Some(entry) = self.advance() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(entry.0.into_deserializer()).map(Some)
    }

    /// Names are checked by type in a table such as `[messages]`.
    fn next_key<K: Deserialize<'de>>(&mut self) -> Result<Option<K>, Mismatch> {
        loop {
            match self.next_key_seed(PhantomData) {
                Err(mismatch) => match self.table.entry(self.current.0) {
                    Some(Entry { at, value, .. }) => {
                        self.node.child(Component::Field(self.current.0), value).note_at(*at, mismatch);
                    }
                    None => return Err(mismatch),
                },
                name => return name,
            }
        }
    }

    fn next_value<V: Deserialize<'de>>(&mut self) -> Result<V, Mismatch> {
        match self.current {
            (name, Some(value)) => self.node.child(Component::Field(name), value).read(),
            (name, None) => self.node.child(Component::Field(name), self.node.value).stand_in(),
        }
    }

    fn next_entry<K: Deserialize<'de>, V: Deserialize<'de>>(&mut self) -> Result<Option<(K, V)>, Mismatch> {
        self.next_key()?.map(|name| Ok((name, self.next_value()?))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mismatch> {
        let (name, value) = self.current;
        seed.deserialize(self.node.child(Component::Field(name), value.ok_or(Mismatch::Noted)?))
    }
}
