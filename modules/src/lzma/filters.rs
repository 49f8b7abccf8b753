//! The filter chains of `_lzma`, which Python code specifies with one dict per filter.

use super::{LZMAError, raise_lzma_error};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use liblzma::stream::{Error, Filters, LzmaOptions, MatchFinder, Mode, PRESET_DEFAULT, PRESET_LEVEL_MASK};

type AddWithProperties = for<'a> fn(&'a mut Filters, &[u8]) -> Result<&'a mut Filters, Error>;
type SetOption = fn(&mut LzmaOptions, u32) -> &mut LzmaOptions;

const MAX_FILTERS: usize = 4;
const LZMA1: u64 = 0x4000_0000_0000_0001;
const LZMA2: u64 = 0x21;
const DELTA: u64 = 3;
/// The branch/call/jump (BCJ) filters, which make machine code more compressible.
const BRANCH_FILTERS: [(&str, u64, AddWithProperties); 6] = [
    ("FILTER_X86", 4, Filters::x86_properties),
    ("FILTER_POWERPC", 5, Filters::powerpc_properties),
    ("FILTER_IA64", 6, Filters::ia64_properties),
    ("FILTER_ARM", 7, Filters::arm_properties),
    ("FILTER_ARMTHUMB", 8, Filters::arm_thumb_properties),
    ("FILTER_SPARC", 9, Filters::sparc_properties),
];
const MODES: [(&str, Mode); 2] = [("MODE_FAST", Mode::Fast), ("MODE_NORMAL", Mode::Normal)];
const MATCH_FINDERS: [(&str, MatchFinder); 5] = [
    ("MF_HC3", MatchFinder::HashChain3),
    ("MF_HC4", MatchFinder::HashChain4),
    ("MF_BT2", MatchFinder::BinaryTree2),
    ("MF_BT3", MatchFinder::BinaryTree3),
    ("MF_BT4", MatchFinder::BinaryTree4),
];
const NUMERIC_OPTIONS: [(&str, SetOption); 5] = [
    ("lc", LzmaOptions::literal_context_bits),
    ("lp", LzmaOptions::literal_position_bits),
    ("pb", LzmaOptions::position_bits),
    ("nice_len", LzmaOptions::nice_len),
    ("depth", LzmaOptions::depth),
];
/// The base-2 logarithm of the dictionary size, indexed by preset level.
const DICTIONARY_BITS: [u32; 10] = [18, 20, 21, 22, 22, 23, 23, 24, 25, 26];

pub fn add_constants(module: Gc<Module>) {
    let filters = [("FILTER_LZMA1", LZMA1), ("FILTER_LZMA2", LZMA2), ("FILTER_DELTA", DELTA)];
    filters
        .into_iter()
        .chain(BRANCH_FILTERS.map(|(name, id, _)| (name, id)))
        .for_each(|(name, id)| module.add(name, id));
    MODES.iter().for_each(|&(name, mode)| module.add(name, mode as i64));
    MATCH_FINDERS.iter().for_each(|&(name, finder)| module.add(name, finder as i64));
}

/// Returns the dictionary size of `preset` in bytes, or 0 if `preset` is invalid.
fn get_preset_dictionary_size(preset: u32) -> usize {
    DICTIONARY_BITS.get((preset & PRESET_LEVEL_MASK) as usize).map_or(0, |bits| 1 << bits)
}

pub fn create_preset_options(vm: &Vm, preset: u32) -> PyResult<LzmaOptions> {
    LzmaOptions::new_preset(preset).map_err(|_| vm.error::<LZMAError>(format!("Invalid compression preset: {preset}")))
}

/// The specification of one filter. Each option is removed from `remaining_options` when it is read.
struct FilterSpecifier<'a> {
    vm: &'a Vm,
    id: u64,
    remaining_options: Gc<Dict>,
    /// Zero until `take_lzma_options` has run.
    dictionary_size: Cell<usize>,
}

impl<'a> FilterSpecifier<'a> {
    fn new(vm: &'a Vm, mapping: Value) -> PyResult<Self> {
        if mapping.class().lookup(name!("keys")).is_none() {
            return Err(vm.type_error("Filter specifier must be a dict or dict-like object"));
        }
        let mut specifier =
            FilterSpecifier { vm, id: 0, remaining_options: Dict::new(), dictionary_size: Cell::new(0) };
        specifier.remaining_options.merge(vm, mapping)?;
        specifier.id =
            specifier.take_option("id")?.ok_or_else(|| vm.value_error("Filter specifier must have an \"id\" entry"))?;
        Ok(specifier)
    }

    fn take_option<T: FromValue>(&self, key: &str) -> PyResult<Option<T>> {
        self.remaining_options
            .remove(self.vm, key.into_value())?
            .map(|value| crate::os::convert_argument(self.vm, value))
            .transpose()
    }

    fn check_no_unknown_options(&self, filter_name: &str) -> PyResult<()> {
        let raise_error = || self.vm.value_error(format!("Invalid filter specifier for {filter_name} filter"));
        self.remaining_options.is_empty().then_some(()).ok_or_else(raise_error)
    }

    fn take_choice<T: Copy>(&self, key: &str, choices: &[(&str, T)], get_id: fn(T) -> u32) -> PyResult<Option<T>> {
        let find_choice =
            |choice_id: u32| choices.iter().map(|&(_, choice)| choice).find(|&choice| get_id(choice) == choice_id);
        self.take_option(key)?
            .map(|choice_id| find_choice(choice_id).ok_or_else(|| raise_lzma_error(self.vm, Error::Options)))
            .transpose()
    }

    fn take_lzma_options(&self) -> PyResult<LzmaOptions> {
        let preset = self.take_option("preset")?.unwrap_or(PRESET_DEFAULT);
        let mut options = create_preset_options(self.vm, preset)?;
        let dictionary_size = self.take_option("dict_size")?.inspect(|&size| _ = options.dict_size(size));
        self.dictionary_size.set(dictionary_size.map_or(get_preset_dictionary_size(preset), |size| size as usize));
        for (key, set_option) in NUMERIC_OPTIONS {
            self.take_option(key)?.map(|number| set_option(&mut options, number));
        }
        self.take_choice("mode", &MODES, |mode| mode as u32)?.map(|mode| options.mode(mode));
        self.take_choice("mf", &MATCH_FINDERS, |finder| finder as u32)?.map(|finder| options.match_finder(finder));
        self.check_no_unknown_options("LZMA").map(|()| options)
    }

    fn add_to(&self, filters: &mut Filters) -> PyResult<()> {
        let result = match self.id {
            LZMA1 => Ok(filters.lzma1(&self.take_lzma_options()?)),
            LZMA2 => Ok(filters.lzma2(&self.take_lzma_options()?)),
            DELTA => {
                let distance: u32 = self.take_option("dist")?.unwrap_or(1);
                self.check_no_unknown_options("delta")?;
                let property = u8::try_from(distance.wrapping_sub(1)).map_err(|_| Error::Options);
                property.and_then(|property| filters.delta_properties(&[property]))
            }
            id => {
                let entry = BRANCH_FILTERS.iter().find(|&&(_, filter_id, _)| filter_id == id);
                let (_, _, add_filter) =
                    entry.ok_or_else(|| self.vm.value_error(format!("Invalid filter ID: {id}")))?;
                let offset: u32 = self.take_option("start_offset")?.unwrap_or(0);
                self.check_no_unknown_options("BCJ")?;
                add_filter(filters, &offset.to_le_bytes())
            }
        };
        result.map(drop).map_err(|error| raise_lzma_error(self.vm, error))
    }
}

/// Parses the filter specifiers in `sequence`. Returns the filters and the total size of their dictionaries.
pub fn parse_filter_chain(vm: &Vm, sequence: Value) -> PyResult<(Filters, usize)> {
    let (specifiers, mut filters) = (vm.to_tuple(sequence)?, Filters::new());
    if specifiers.len() > MAX_FILTERS {
        return Err(vm.error::<LZMAError>(format!("Too many filters - liblzma supports a maximum of {MAX_FILTERS}")));
    }
    let mut dictionary_size = 0;
    for specifier in specifiers.iter() {
        let specifier = FilterSpecifier::new(vm, specifier)?;
        specifier.add_to(&mut filters)?;
        dictionary_size += specifier.dictionary_size.get();
    }
    Ok((filters, dictionary_size))
}

/// Parses `sequence`, which must hold exactly one LZMA1 specifier. Returns its options and its dictionary size.
pub fn parse_single_lzma1_filter(vm: &Vm, sequence: Value) -> PyResult<(LzmaOptions, usize)> {
    if let &[mapping] = vm.to_tuple(sequence)?.as_slice()
        && let specifier @ FilterSpecifier { id: LZMA1, .. } = FilterSpecifier::new(vm, mapping)?
    {
        return Ok((specifier.take_lzma_options()?, specifier.dictionary_size.get()));
    }
    Err(vm.value_error("Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter"))
}

fn require_lzma1(vm: &Vm, id: u64) -> PyResult<()> {
    let raise_error =
        || vm.error::<exc::NotImplementedError>("the properties of filters other than LZMA1 are not supported");
    (id == LZMA1).then_some(()).ok_or_else(raise_error)
}

/// Functions for the five-byte encoding of LZMA1 filter properties in a ZIP file.
pub struct FilterProperties;

#[py_functions]
impl FilterProperties {
    /// Encodes the properties of `filter` as bytes.
    fn _encode_filter_properties(vm: &Vm, filter: Value) -> PyResult<Gc<Bytes>> {
        FilterSpecifier::new(vm, filter)?.add_to(&mut Filters::new())?;
        let specifier = FilterSpecifier::new(vm, filter)?;
        require_lzma1(vm, specifier.id)?;
        let get_option = |key, default: u32| specifier.take_option(key).map(|value| value.unwrap_or(default));
        let dictionary_bits = DICTIONARY_BITS.get((get_option("preset", PRESET_DEFAULT)? & PRESET_LEVEL_MASK) as usize);
        match (dictionary_bits, get_option("lc", 3)?, get_option("lp", 0)?, get_option("pb", 2)?) {
            (Some(dictionary_bits), context_bits @ ..=4, literal_position_bits @ ..=4, position_bits @ ..=4) => {
                let packed = [((position_bits * 5 + literal_position_bits) * 9 + context_bits) as u8];
                Ok(Bytes::new(&[&packed[..], &get_option("dict_size", 1 << dictionary_bits)?.to_le_bytes()].concat()))
            }
            _ => Err(raise_lzma_error(vm, Error::Options)),
        }
    }

    /// Decodes the properties in `encoded` to a filter specifier dict.
    #[py(signature = (filter_id, encoded_props, /))]
    fn _decode_filter_properties(vm: &Vm, filter_id: u64, encoded: Buffer) -> PyResult<Gc<Dict>> {
        require_lzma1(vm, filter_id)?;
        let [packed @ ..225, a, b, c, d] = encoded[..] else { return Err(raise_lzma_error(vm, Error::Options)) };
        let (packed, dictionary_size, specifier) = (u64::from(packed), u32::from_le_bytes([a, b, c, d]), Dict::new());
        let options = [
            ("id", LZMA1),
            ("lc", packed % 9),
            ("lp", packed / 9 % 5),
            ("pb", packed / 45),
            ("dict_size", dictionary_size.into()),
        ];
        options
            .into_iter()
            .try_for_each(|(key, number)| vm.set_item(specifier.as_value(), key.into_value(), number.into_value()))?;
        Ok(specifier)
    }
}
