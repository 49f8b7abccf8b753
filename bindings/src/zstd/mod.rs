//! `_zstd`.

mod compressor;
mod decompressor;
mod dictionary;
mod parameters;
mod training;

use gantry_runtime::prelude::*;
use zstd_safe::ErrorCode;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_zstd",
    doc: "Incremental Zstandard compression.",
    functions: &[Functions::MEMBERS, parameters::Functions::MEMBERS, training::Functions::MEMBERS],
    classes: &[
        compressor::ZstdCompressor::class,
        decompressor::ZstdDecompressor::class,
        dictionary::ZstdDict::class,
        ZstdError::class,
    ],
    init: |_, module| {
        module.add("zstd_version", zstd_safe::version_string());
        module.add("zstd_version_number", zstd_safe::version_number());
        module.add("ZSTD_CLEVEL_DEFAULT", zstd_safe::CLEVEL_DEFAULT);
        module.add("ZSTD_DStreamOutSize", zstd_safe::DCtx::out_size());
        parameters::add_constants(module);
        Ok(())
    },
};

/// Compression or decompression failed.
#[py_class(module = "compression.zstd", base = exc::Exception, subclassable)]
struct ZstdError;

/// Raises ZstdError for a failure of `action`, which completes "Unable to ...".
#[cold]
fn raise_zstd_error(vm: &Vm, action: &str, code: ErrorCode) -> Raised {
    vm.error::<ZstdError>(format!("Unable to {action}: {}", zstd_safe::get_error_name(code)))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the compressed size of the frame at the start of `frame_buffer`, which must contain all of it.
    #[py(signature = (frame_buffer))]
    fn get_frame_size(vm: &Vm, frame: Buffer) -> PyResult<usize> {
        zstd_safe::find_frame_compressed_size(&frame).map_err(|code| {
            vm.error::<ZstdError>(format!(
                "Error when finding the compressed size of a Zstandard frame. Ensure the frame_buffer argument starts \
                 from the beginning of a frame, and its length is not less than this complete frame. Zstd error \
                 message: {}.",
                zstd_safe::get_error_name(code)
            ))
        })
    }

    /// Returns the decompressed size, or None, and the dictionary id from the frame header in `frame_buffer`.
    #[py(signature = (frame_buffer))]
    fn get_frame_info(vm: &Vm, frame: Buffer) -> PyResult<(Option<u64>, u32)> {
        let size = zstd_safe::get_frame_content_size(&frame).map_err(|_| {
            vm.error::<ZstdError>(
                "Error when getting information from the header of a Zstandard frame. Ensure the frame_buffer argument \
                 starts from the beginning of a frame, and its length is not less than the frame header (6~18 bytes).",
            )
        })?;
        Ok((size, zstd_safe::get_dict_id_from_frame(&frame).map_or(0, u32::from)))
    }
}
