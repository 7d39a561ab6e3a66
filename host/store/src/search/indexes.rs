//! The list of indexes, and how one is built from what is stored or removed, a page at a time.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use serde::{Deserialize, Serialize};

use super::value::{row_value, session_of};
use crate::keys::{self, Table};
use crate::{Dump, HOST, Store};

/// The namespace and key of the list in the host's own KV.
const STORED_UNDER: (&str, &str) = ("search", "indexes");
/// Sessions in one page. Commits wait while a page is written.
const PAGE: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Indexes {
    /// It rises with each index that is added or dropped, and gives a new one its number.
    pub(crate) version: u32,
    pub(crate) kept: Vec<Index>,
    /// The numbers of those whose rows are yet to be removed.
    dropped: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    number: u32,
    pub program: String,
    pub key: String,
    /// While it is being built, the last session that has been read.
    built_through: Option<String>,
}

/// One row that a page writes or removes.
pub struct Fill {
    pub(crate) session: String,
    pub(crate) key: Vec<u8>,
    /// `None` removes it.
    pub(crate) value: Option<Vec<u8>>,
    /// The key and the start of the KV value that `value` is made from. If a commit has changed that since, it has
    /// written the row itself, and this fill is left out. A removal has no key here, and the value that it removes.
    pub(crate) source: (Vec<u8>, Vec<u8>),
}

impl Index {
    pub(crate) fn row_key(&self) -> [u8; 4] {
        self.number.to_be_bytes()
    }

    pub(super) fn kv_key(&self) -> Vec<u8> {
        keys::kv(&self.program, &self.key)
    }

    pub fn is_built(&self) -> bool {
        self.built_through.is_none()
    }
}

impl Indexes {
    pub fn of(&self, program: &str, key: &str) -> Option<&Index> {
        self.kept.iter().find(|index| index.key == key && index.program == program)
    }

    pub(crate) fn has_row_key(&self, key: &[u8]) -> bool {
        self.kept.iter().any(|index| index.row_key() == key)
    }

    pub(crate) fn read(row: Option<&[u8]>) -> Result<Self> {
        row.map_or(Ok(Self::default()), |row| serde_json::from_slice(row).map_err(Error::damaged))
    }

    pub(crate) fn row_key() -> Vec<u8> {
        keys::kv(STORED_UNDER.0, STORED_UNDER.1)
    }

    pub(crate) fn to_row(&self) -> Vec<u8> {
        Json::of(self).as_str().as_bytes().to_vec()
    }

    fn with_only(&self, wanted: &[(String, String)]) -> Self {
        let mut new = self.clone();
        let is_wanted = |index: &Index| {
            wanted.iter().any(|(program, key)| (program, key) == (&index.program, &index.key))
        };
        for unwanted in new.kept.extract_if(.., |index| !is_wanted(index)) {
            new.version += 1;
            new.dropped.push(unwanted.number);
        }
        for (program, key) in wanted.iter().filter(|(program, key)| self.of(program, key).is_none()) {
            new.version += 1;
            let (program, key, built_through) = (program.clone(), key.clone(), Some(HOST.to_owned()));
            new.kept.push(Index { number: new.version, program, key, built_through });
        }
        new
    }
}

impl dyn Store + '_ {
    pub fn indexes(&self) -> Result<Indexes> {
        Indexes::read(self.row(Table::Kv, HOST, &Indexes::row_key())?.as_deref())
    }

    /// Takes one step towards having exactly the `wanted` indexes, each a program and a key. Says whether there was
    /// one to take. Any number of hosts may do so at once.
    pub fn work_on_indexes(&self, wanted: &[(String, String)]) -> Result<bool> {
        let from = self.indexes()?;
        let (mut to, mut fills) = (from.with_only(wanted), Vec::new());
        if to != from {
            // This step only changes the list.
        } else if let Some(index) = to.kept.iter_mut().find(|index| !index.is_built()) {
            fills = self.next_rows(index)?;
        } else if let Some(number) = to.dropped.last() {
            fills = self.removals(*number)?;
            to.dropped.pop_if(|_| fills.len() < PAGE);
        } else {
            return Ok(false);
        }
        self.change_indexes(&from, &to, &fills).map(|_or_another_has| true)
    }

    fn next_rows(&self, index: &mut Index) -> Result<Vec<Fill>> {
        let heads = self.heads(index.built_through.as_deref().unwrap_or(HOST), PAGE)?;
        let sessions = Vec::from_iter(heads.into_iter().map(|(session, _)| session));
        index.built_through = sessions.last().filter(|_| sessions.len() == PAGE).cloned();
        let values = self.look_up(&sessions, &[index.kv_key()])?;
        let fills = sessions.into_iter().zip(values).filter_map(|(session, found)| {
            let json = found?.1.pop()??;
            let (key, value) = (index.row_key().to_vec(), Some(row_value(&json, &session)));
            Some(Fill { session, key, value, source: (index.kv_key(), json) })
        });
        Ok(fills.collect())
    }

    fn removals(&self, number: u32) -> Result<Vec<Fill>> {
        let key = number.to_be_bytes().to_vec();
        let rows = self.ordered(Table::Indexed, &[key.clone()..[&key[..], &[0xff]].concat()], false, PAGE)?;
        let removal = |row: &Vec<u8>| {
            let (session, source) = (session_in(row)?.to_owned(), (Vec::new(), row[key.len()..].to_vec()));
            Ok(Fill { session, key: key.clone(), value: None, source })
        };
        rows.iter().flatten().map(removal).collect()
    }
}

/// `row` is a key and a value joined.
pub(super) fn session_in(row: &[u8]) -> Result<&str> {
    row.get(4..).and_then(session_of).ok_or_else(|| Error::damaged("a row of a search index cannot be read"))
}

impl Dump {
    /// What is wrong with the session's rows in the search indexes, given that its KV is right.
    pub fn index_fault(&self, session: &str) -> Option<String> {
        self.indexes.kept.iter().find_map(|index @ Index { program, key, .. }| {
            let json = self.tables.kv.get(program).and_then(|kv| kv.get(key)?.as_ref());
            let right = json.map(|json| row_value(json.as_str().as_bytes(), session));
            let is_reached = index.built_through.as_deref().is_none_or(|through| session <= through);
            let fault = match self.indexed.get(&index.row_key()[..]) {
                None if right.is_some() && is_reached => "lacks the session",
                stored @ Some(_) if stored != right.as_ref() => "does not have the value that the KV has",
                _ => return None,
            };
            Some(format!("the index of `{key}` of `{program}` {fault}"))
        })
    }
}
