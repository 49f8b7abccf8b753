//! A vector that is decoded on first access, because most functions of an imported module never run.

use crate::shared_bytes::SharedBytes;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

#[derive(Clone)]
pub struct LazyVec<T> {
    items: OnceLock<Vec<T>>,
    encoded: Option<SharedBytes>,
}

impl<T> LazyVec<T> {
    fn get_encoded_bytes(&self) -> &[u8] {
        self.encoded.as_deref().unwrap_or_default()
    }
}

impl<T: DeserializeOwned> LazyVec<T> {
    /// Returns the item count without decoding the items.
    #[inline]
    pub fn len(&self) -> usize {
        self.items.get().map_or_else(|| postcard::from_bytes(self.get_encoded_bytes()).unwrap_or(0), Vec::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Decodes `encoded`. Malformed bytes decode to an empty vector, which `verify` rejects.
    #[cold]
    fn decode(&self) -> &Vec<T> {
        self.items.get_or_init(|| self.encoded.as_ref().and_then(SharedBytes::decode).unwrap_or_default())
    }
}

impl<T: DeserializeOwned> Deref for LazyVec<T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        self.items.get().unwrap_or_else(|| self.decode())
    }
}

impl<T: DeserializeOwned> DerefMut for LazyVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        if self.items.get().is_none() {
            self.decode();
        }
        self.items.get_mut().expect("`decode` initializes `items`")
    }
}

impl<T> From<Vec<T>> for LazyVec<T> {
    fn from(items: Vec<T>) -> Self {
        LazyVec { items: items.into(), encoded: None }
    }
}

impl<T> Default for LazyVec<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<'a, T: DeserializeOwned> IntoIterator for &'a LazyVec<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: DeserializeOwned + PartialEq> PartialEq for LazyVec<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: DeserializeOwned + fmt::Debug> fmt::Debug for LazyVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Serialize> Serialize for LazyVec<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.items.get() {
            Some(items) => serializer.serialize_bytes(&postcard::to_vec(items).map_err(serde::ser::Error::custom)?),
            None => serializer.serialize_bytes(self.get_encoded_bytes()),
        }
    }
}

impl<'de, T> Deserialize<'de> for LazyVec<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let encoded = SharedBytes::share_input(<&[u8]>::deserialize(deserializer)?);
        let encoded = encoded.ok_or_else(|| Error::custom("a LazyVec must be decoded by SharedBytes::decode"))?;
        Ok(LazyVec { items: OnceLock::new(), encoded: Some(encoded) })
    }
}
