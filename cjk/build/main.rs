//! Writes each encoding's mapping as the static tries that `src/table.rs` reads.

mod chinese;
#[path = "../src/hangul.rs"]
mod hangul;
mod japanese;
mod korean;
#[path = "../src/layout.rs"]
mod layout;
mod mapping;

use layout::{BLOCK_SIZE, LONG_ENTRIES};
use mapping::Mapping;
use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

/// The blocks of all tries. Equal blocks are stored once.
#[derive(Default)]
struct BlockPool {
    indexes: HashMap<[u16; BLOCK_SIZE], u16>,
    blocks: Vec<[u16; BLOCK_SIZE]>,
}

impl BlockPool {
    /// Adds the blocks of a trie with the (key, value) pairs of `entries`, and returns its block indexes.
    fn add_trie(&mut self, entries: impl Iterator<Item = (u32, u16)>) -> Vec<u16> {
        let mut blocks = Vec::new();
        for (key, value) in entries {
            let (block_index, offset) = (key as usize / BLOCK_SIZE, key as usize % BLOCK_SIZE);
            blocks.resize(blocks.len().max(block_index + 1), [0; BLOCK_SIZE]);
            blocks[block_index][offset] = value;
        }
        let intern_block = |block| {
            *self.indexes.entry(block).or_insert_with(|| {
                self.blocks.push(block);
                u16::try_from(self.blocks.len() - 1).expect("the block index exceeds 16 bits")
            })
        };
        blocks.into_iter().map(intern_block).collect()
    }

    /// Returns a `Table` expression for `mapping`.
    fn format_table(&mut self, mapping: &Mapping) -> String {
        let mut long_entries = Vec::new();
        let characters = self.add_trie(mapping.texts.iter().map(|(&code, &text)| match text {
            [character @ ..0x10000, 0] => (code.into(), character as u16),
            _ => {
                long_entries.push(text);
                (code.into(), LONG_ENTRIES.clone().nth(long_entries.len() - 1).expect("too many long entries"))
            }
        }));
        let (singles, pairs): (Vec<_>, Vec<_>) = mapping.codes.iter().partition(|(text, _)| text[1] == 0);
        let codes = self.add_trie(singles.into_iter().map(|(text, &code)| (text[0], code)));
        format!(
            "Table {{ characters: &{characters:?}, long_entries: &{long_entries:?}, codes: &{codes:?}, pairs: &{pairs:?} }}"
        )
    }
}

/// Returns the characters of ISO 8859-7 as of RFC 1554, which predates the additions of 2003.
fn create_greek_mapping() -> Mapping {
    Mapping::from_whatwg(encoding_rs::ISO_8859_7, 0x80..0x100, |code, _| !matches!(code, 0xa4 | 0xa5 | 0xaa))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut mappings = vec![("GREEK", create_greek_mapping())];
    let gb18030 = chinese::create_gb18030();
    let ranges = chinese::list_four_byte_ranges(&gb18030);
    let mut source = format!("pub static FOUR_BYTE_RANGES: &[(u32, u32)] = &{ranges:?};\n");
    mappings.push(("GB18030", gb18030));
    mappings.extend([chinese::create_mappings(), japanese::create_mappings(), korean::create_mappings()].concat());
    let mut pool = BlockPool::default();
    for (name, mapping) in &mappings {
        writeln!(source, "pub static {name}: Table = {};", pool.format_table(mapping))?;
    }
    writeln!(source, "static BLOCKS: [[u16; BLOCK_SIZE]; {}] = {:?};", pool.blocks.len(), pool.blocks)?;
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("tables.rs"), source)?)
}
