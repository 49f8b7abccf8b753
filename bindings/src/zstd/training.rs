//! Builds dictionaries from samples.

use super::raise_zstd_error;
use gantry_modules::os::try_allocate_vec;
use gantry_runtime::prelude::*;
use zstd_safe::{SafeResult, zstd_sys};

/// Converts `sizes`, which must add up to the length of `samples`.
fn parse_sample_sizes(vm: &Vm, samples: &[u8], sizes: Gc<Tuple>) -> PyResult<Vec<usize>> {
    let raise_mismatch = || vm.value_error("The samples size tuple doesn't match the concatenation's size.");
    let parse_size = |size| {
        let size = Int::to_i64(vm.to_index(size)?).and_then(|size| usize::try_from(size).ok());
        size.filter(|&size| size <= samples.len()).ok_or_else(raise_mismatch)
    };
    let sizes = sizes.iter().map(parse_size).collect::<PyResult<Vec<_>>>()?;
    let total_size = sizes.iter().try_fold(0usize, |total, &size| total.checked_add(size));
    if total_size == Some(samples.len()) { Ok(sizes) } else { Err(raise_mismatch()) }
}

/// Passes a buffer of `capacity` bytes and the sample sizes to `build`, which returns the dictionary's length.
fn build_dictionary(
    vm: &Vm,
    action: &str,
    (samples, sizes): (&[u8], Gc<Tuple>),
    capacity: isize,
    build: impl FnOnce(&mut [u8], &[usize]) -> SafeResult + Send,
) -> PyResult<Gc<Bytes>> {
    if capacity <= 0 {
        return Err(vm.value_error("dict_size argument should be positive number."));
    }
    let (sizes, mut output) = (parse_sample_sizes(vm, samples, sizes)?, try_allocate_vec(vm, capacity as usize)?);
    output.resize(capacity as usize, 0);
    let length = vm.without_gil(|| build(&mut output, &sizes)).map_err(|code| raise_zstd_error(vm, action, code))?;
    Bytes::try_new(vm, &output[..length])
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns a dictionary of at most `dict_size` bytes, trained on the concatenated samples.
    fn train_dict(
        vm: &Vm,
        samples_bytes: Gc<Bytes>,
        samples_sizes: Gc<Tuple>,
        dict_size: isize,
    ) -> PyResult<Gc<Bytes>> {
        let samples = samples_bytes.as_slice();
        build_dictionary(vm, "train the Zstandard dictionary", (samples, samples_sizes), dict_size, |output, sizes| {
            zstd_safe::train_from_buffer(output, samples, sizes)
        })
    }

    /// Returns a dictionary of at most `dict_size` bytes, with the given content and the samples' statistics.
    fn finalize_dict(
        vm: &Vm,
        custom_dict_bytes: Gc<Bytes>,
        samples_bytes: Gc<Bytes>,
        samples_sizes: Gc<Tuple>,
        dict_size: isize,
        compression_level: i32,
    ) -> PyResult<Gc<Bytes>> {
        let (content, samples) = (custom_dict_bytes.as_slice(), samples_bytes.as_slice());
        let parameters =
            zstd_sys::ZDICT_params_t { compressionLevel: compression_level, notificationLevel: 0, dictID: 0 };
        build_dictionary(
            vm,
            "finalize the Zstandard dictionary",
            (samples, samples_sizes),
            dict_size,
            |output, sizes| {
                // SAFETY: each pointer is passed with its slice's length, and `sizes` add up to the length of
                // `samples`.
                unsafe {
                    let result = zstd_sys::ZDICT_finalizeDictionary(
                        output.as_mut_ptr().cast(),
                        output.len(),
                        content.as_ptr().cast(),
                        content.len(),
                        samples.as_ptr().cast(),
                        sizes.as_ptr(),
                        sizes.len() as u32,
                        parameters,
                    );
                    if zstd_sys::ZDICT_isError(result) == 0 { Ok(result) } else { Err(result) }
                }
            },
        )
    }
}
