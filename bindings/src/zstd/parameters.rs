//! The advanced parameters of compression and decompression.

use gantry_modules::os::convert_argument;
use gantry_runtime::prelude::*;
use zstd_safe::zstd_sys::{self, ZSTD_cParameter, ZSTD_dParameter};
use zstd_safe::{CCtx, CParameter, DCtx, DParameter, Strategy};

/// The enum classes of `compression.zstd`, indexed by `Direction`.
static KEY_CLASSES: Root<Gc<Tuple>> = Root::new();

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Compression,
    Decompression,
}

struct CompressionParameter {
    key: ZSTD_cParameter,
    constant_name: &'static str,
    python_name: &'static str,
    /// Returns `None` for a value that is out of range, if the library would not detect that.
    create: fn(i32) -> Option<CParameter>,
}

macro_rules! list_parameters {
    ($($key:ident $python_name:literal $create:expr,)*) => {
        &[$(CompressionParameter {
            key: ZSTD_cParameter::$key,
            constant_name: stringify!($key),
            python_name: $python_name,
            create: $create,
        }),*]
    };
}

#[rustfmt::skip]
static COMPRESSION_PARAMETERS: &[CompressionParameter] = list_parameters! {
    ZSTD_c_compressionLevel "compression_level" |value| Some(CParameter::CompressionLevel(value)),
    ZSTD_c_windowLog "window_log" |value| Some(CParameter::WindowLog(value as u32)),
    ZSTD_c_hashLog "hash_log" |value| Some(CParameter::HashLog(value as u32)),
    ZSTD_c_chainLog "chain_log" |value| Some(CParameter::ChainLog(value as u32)),
    ZSTD_c_searchLog "search_log" |value| Some(CParameter::SearchLog(value as u32)),
    ZSTD_c_minMatch "min_match" |value| Some(CParameter::MinMatch(value as u32)),
    ZSTD_c_targetLength "target_length" |value| Some(CParameter::TargetLength(value as u32)),
    ZSTD_c_strategy "strategy"
        |value| STRATEGIES.into_iter().find(|&item| item as i32 == value).map(CParameter::Strategy),
    ZSTD_c_enableLongDistanceMatching "enable_long_distance_matching"
        |value| (0..=2).contains(&value).then_some(CParameter::EnableLongDistanceMatching(value == 1)),
    ZSTD_c_ldmHashLog "ldm_hash_log" |value| Some(CParameter::LdmHashLog(value as u32)),
    ZSTD_c_ldmMinMatch "ldm_min_match" |value| Some(CParameter::LdmMinMatch(value as u32)),
    ZSTD_c_ldmBucketSizeLog "ldm_bucket_size_log" |value| Some(CParameter::LdmBucketSizeLog(value as u32)),
    ZSTD_c_ldmHashRateLog "ldm_hash_rate_log" |value| Some(CParameter::LdmHashRateLog(value as u32)),
    ZSTD_c_contentSizeFlag "content_size_flag" |value| Some(CParameter::ContentSizeFlag(value != 0)),
    ZSTD_c_checksumFlag "checksum_flag" |value| Some(CParameter::ChecksumFlag(value != 0)),
    ZSTD_c_dictIDFlag "dict_id_flag" |value| Some(CParameter::DictIdFlag(value != 0)),
    ZSTD_c_nbWorkers "nb_workers" |value| Some(CParameter::NbWorkers(value as u32)),
    ZSTD_c_jobSize "job_size" |value| Some(CParameter::JobSize(value as u32)),
    ZSTD_c_overlapLog "overlap_log" |value| Some(CParameter::OverlapSizeLog(value as u32)),
};

const STRATEGIES: [Strategy; 9] = [
    Strategy::ZSTD_fast,
    Strategy::ZSTD_dfast,
    Strategy::ZSTD_greedy,
    Strategy::ZSTD_lazy,
    Strategy::ZSTD_lazy2,
    Strategy::ZSTD_btlazy2,
    Strategy::ZSTD_btopt,
    Strategy::ZSTD_btultra,
    Strategy::ZSTD_btultra2,
];

/// The only decompression parameter.
const WINDOW_LOG_MAX: ZSTD_dParameter = ZSTD_dParameter::ZSTD_d_windowLogMax;

pub fn add_constants(module: Gc<Module>) {
    COMPRESSION_PARAMETERS.iter().for_each(|parameter| module.add(parameter.constant_name, parameter.key as i32));
    STRATEGIES.into_iter().for_each(|strategy| module.add(format!("{strategy:?}").as_str(), strategy as i32));
    module.add("ZSTD_d_windowLogMax", WINDOW_LOG_MAX as i32);
}

fn find_compression_parameter(key: i32) -> Option<&'static CompressionParameter> {
    COMPRESSION_PARAMETERS.iter().find(|parameter| parameter.key as i32 == key)
}

impl Direction {
    fn get_name(self) -> &'static str {
        if self == Direction::Compression { "compression" } else { "decompression" }
    }

    /// Returns the Python name and the inclusive bounds of the parameter `key`, or `None` if it is unknown.
    fn describe_parameter(self, key: i32) -> Option<(&'static str, i32, i32)> {
        // SAFETY: these functions take only an enum value.
        let (name, bounds) = unsafe {
            match self {
                Direction::Compression => find_compression_parameter(key)
                    .map(|parameter| (parameter.python_name, zstd_sys::ZSTD_cParam_getBounds(parameter.key)))?,
                Direction::Decompression => (key == WINDOW_LOG_MAX as i32)
                    .then(|| ("window_log_max", zstd_sys::ZSTD_dParam_getBounds(WINDOW_LOG_MAX)))?,
            }
        };
        Some((name, bounds.lowerBound, bounds.upperBound))
    }

    fn raise_invalid_option(self, vm: &Vm, key: i32, value: i32) -> Raised {
        let direction = self.get_name();
        vm.value_error(match self.describe_parameter(key) {
            Some((name, min, max)) => format!(
                "{direction} parameter '{name}' received an illegal value {value}; the valid range is [{min}, {max}]"
            ),
            None => format!("invalid {direction} parameter 'unknown parameter (key {key})'"),
        })
    }

    /// Passes each key and value of the dict `options` to `apply`, which returns whether they are valid.
    fn apply_options(self, vm: &Vm, options: Value, mut apply: impl FnMut(i32, i32) -> PyResult<bool>) -> PyResult<()> {
        let Some(options) = options.downcast::<Dict>() else {
            let class = if self == Direction::Compression { "ZstdCompressor" } else { "ZstdDecompressor" };
            return Err(
                vm.type_error(format!("{class}() argument 'options' must be dict, not {}", options.type_name()))
            );
        };
        let wrong_class = KEY_CLASSES.get().and_then(|classes| classes.get(1 - self as usize));
        for (key, value) in options.copy().iter() {
            if wrong_class == Some(key.class().as_value()) {
                let (direction, class) = (self.get_name(), key.class().name());
                return Err(
                    vm.type_error(format!("{direction} options dictionary key must not be a {class} attribute"))
                );
            }
            let (key, value) = (convert_argument(vm, key)?, convert_argument(vm, value)?);
            if !apply(key, value)? {
                return Err(self.raise_invalid_option(vm, key, value));
            }
        }
        Ok(())
    }
}

/// Sets the compression level, and returns it. `level` is `None` if it does not fit an `i32`.
pub fn set_level(vm: &Vm, context: &mut CCtx, level: Option<i32>) -> PyResult<i32> {
    let (min, max) = (zstd_safe::min_c_level(), zstd_safe::max_c_level());
    let is_accepted = |&level: &i32| {
        (min..=max).contains(&level) && context.set_parameter(CParameter::CompressionLevel(level)).is_ok()
    };
    level.filter(is_accepted).ok_or_else(|| {
        let level = level.map(|level| format!(" {level}")).unwrap_or_default();
        vm.value_error(format!("illegal compression level{level}; the valid range is [{min}, {max}]"))
    })
}

/// Applies `options` to a new `context`, and returns the compression level.
pub fn set_compression_options(vm: &Vm, context: &mut CCtx, options: Value) -> PyResult<i32> {
    let mut level = zstd_safe::CLEVEL_DEFAULT;
    Direction::Compression.apply_options(vm, options, |key, value| {
        Ok(match find_compression_parameter(key) {
            Some(parameter) if parameter.key == ZSTD_cParameter::ZSTD_c_compressionLevel => {
                level = set_level(vm, context, Some(value))?;
                true
            }
            // Zero selects the default, which a new context has.
            Some(parameter) if parameter.key == ZSTD_cParameter::ZSTD_c_strategy && value == 0 => true,
            Some(parameter) => (parameter.create)(value).is_some_and(|setting| context.set_parameter(setting).is_ok()),
            None => false,
        })
    })?;
    Ok(level)
}

pub fn set_decompression_options(vm: &Vm, context: &mut DCtx, options: Value) -> PyResult<()> {
    Direction::Decompression.apply_options(vm, options, |key, value| {
        Ok(key == WINDOW_LOG_MAX as i32 && context.set_parameter(DParameter::WindowLogMax(value as u32)).is_ok())
    })
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the inclusive bounds of a compression or decompression parameter.
    #[py(signature = (parameter, is_compress))]
    fn get_param_bounds(vm: &Vm, key: i32, is_compress: bool) -> PyResult<(i32, i32)> {
        let direction = if is_compress { Direction::Compression } else { Direction::Decompression };
        direction.describe_parameter(key).map(|(_, min, max)| (min, max)).ok_or_else(|| {
            let message =
                format!("Unable to get zstd {} parameter bounds: Unsupported parameter", direction.get_name());
            vm.error::<super::ZstdError>(message)
        })
    }

    /// Registers the classes of the option keys, so that a key of the wrong class is rejected.
    #[py(signature = (c_parameter_type, d_parameter_type))]
    fn set_parameter_types(compression_class: Gc<Class>, decompression_class: Gc<Class>) {
        KEY_CLASSES.set(Some(Tuple::new(&[compression_class.as_value(), decompression_class.as_value()])));
    }
}
