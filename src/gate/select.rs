//! Turns some members of a value into JSON, and never visits the others.
//!
//! `serde_json::to_value` costs as much as the object is large, and `managedFields` alone can be
//! half of it.

use serde::ser::{Error as _, Impossible, Serialize, Serializer};
use serde::ser::{SerializeMap, SerializeSeq, SerializeStruct};
use serde_json::{Error, Map, Result, Value};

/// Which members to keep. On a list, it applies to each item.
#[derive(Clone, Copy)]
pub(super) enum Selection {
    Whole,
    Only(&'static [(&'static str, Selection)]),
    AllBut(&'static str),
}

impl Selection {
    /// Fails if members are wanted of something that is not a map, a struct, a list or null.
    pub fn of(self, value: &(impl Serialize + ?Sized)) -> Result<Value> {
        match self {
            Self::Whole => serde_json::to_value(value),
            Self::Only(_) | Self::AllBut(_) => value.serialize(self),
        }
    }

    fn for_member(self, key: &str) -> Option<Self> {
        match self {
            Self::Whole => Some(Self::Whole),
            Self::AllBut(unwanted) => (key != unwanted).then_some(Self::Whole),
            Self::Only(members) => members
                .iter()
                .find_map(|(name, selection)| (*name == key).then_some(*selection)),
        }
    }
}

fn has_no_members<T>() -> Result<T> {
    Err(Error::custom("expected an object or a list"))
}

/// Implements the methods for values that have no members to select from.
macro_rules! refuse {
    ($($method:ident($($argument:ty),*) -> $output:ident;)*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<Self::$output> {
            has_no_members()
        })*
    };
}

impl Serializer for Selection {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Items;
    type SerializeMap = Members;
    type SerializeStruct = Members;
    type SerializeTuple = Impossible<Value, Error>;
    type SerializeTupleStruct = Impossible<Value, Error>;
    type SerializeTupleVariant = Impossible<Value, Error>;
    type SerializeStructVariant = Impossible<Value, Error>;

    fn serialize_map(self, _: Option<usize>) -> Result<Members> {
        Ok(Members {
            selection: self,
            key: Value::Null,
            kept: Map::new(),
        })
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Members> {
        self.serialize_map(None)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Items> {
        Ok(Items {
            selection: self,
            kept: Vec::new(),
        })
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        self.of(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Value> {
        self.of(value)
    }

    fn serialize_newtype_variant<T: ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<Value> {
        has_no_members()
    }

    refuse! {
        serialize_bool(bool) -> Ok;
        serialize_i8(i8) -> Ok;
        serialize_i16(i16) -> Ok;
        serialize_i32(i32) -> Ok;
        serialize_i64(i64) -> Ok;
        serialize_u8(u8) -> Ok;
        serialize_u16(u16) -> Ok;
        serialize_u32(u32) -> Ok;
        serialize_u64(u64) -> Ok;
        serialize_f32(f32) -> Ok;
        serialize_f64(f64) -> Ok;
        serialize_char(char) -> Ok;
        serialize_str(&str) -> Ok;
        serialize_bytes(&[u8]) -> Ok;
        serialize_unit_struct(&str) -> Ok;
        serialize_unit_variant(&str, u32, &str) -> Ok;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&str, u32, &str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&str, u32, &str, usize) -> SerializeStructVariant;
    }
}

pub(super) struct Members {
    selection: Selection,
    /// A map hands over each key before its value.
    key: Value,
    kept: Map<String, Value>,
}

impl Members {
    fn offer(&mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        if let Some(selection) = self.selection.for_member(key) {
            self.kept.insert(key.into(), selection.of(value)?);
        }
        Ok(())
    }
}

impl SerializeMap for Members {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.key = serde_json::to_value(key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let key = self.key.take();
        self.offer(key.as_str().unwrap_or_default(), value)
    }

    fn end(self) -> Result<Value> {
        Ok(self.kept.into())
    }
}

impl SerializeStruct for Members {
    type Ok = Value;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) -> Result<()> {
        self.offer(key, value)
    }

    fn end(self) -> Result<Value> {
        Ok(self.kept.into())
    }
}

pub(super) struct Items {
    selection: Selection,
    kept: Vec<Value>,
}

impl SerializeSeq for Items {
    type Ok = Value;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
        self.kept.push(self.selection.of(item)?);
        Ok(())
    }

    fn end(self) -> Result<Value> {
        Ok(self.kept.into())
    }
}
