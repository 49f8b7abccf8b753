//! `_multibytecodec` and the `_codecs_*` modules: the Chinese, Japanese and Korean encodings.

mod conversion;
mod decoders;
mod encoders;

use super::{DecodeResult, EncodeResult, STRICT};
use conversion::Conversion;
use gantry_cjk::{Codec, State};
use gantry_runtime::Trace;
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_multibytecodec",
    doc: "The base classes of the multibyte codecs.",
    functions: &[],
    classes: &[
        encoders::MultibyteIncrementalEncoder::class,
        encoders::MultibyteStreamWriter::class,
        decoders::MultibyteIncrementalDecoder::class,
        decoders::MultibyteStreamReader::class,
    ],
    init: |_, _| Ok(()),
};

macro_rules! define_family {
    ($module:ident, $functions:ident, $family:literal) => {
        struct $functions;

        #[py_functions]
        impl $functions {
            /// Returns the codec for `encoding`. Raises LookupError if this module does not provide it.
            fn getcodec(vm: &Vm, encoding: Value) -> PyResult<Gc<MultibyteCodec>> {
                find_codec(vm, $family, encoding)
            }
        }

        pub static $module: ModuleDef = ModuleDef {
            name: concat!("_codecs_", $family),
            doc: "",
            functions: &[$functions::MEMBERS],
            classes: &[],
            init: |_, _| Ok(()),
        };
    };
}

define_family!(CHINESE, Chinese, "cn");
define_family!(HONG_KONG, HongKong, "hk");
define_family!(ISO_2022, Iso2022, "iso2022");
define_family!(JAPANESE, Japanese, "jp");
define_family!(KOREAN, Korean, "kr");
define_family!(TAIWANESE, Taiwanese, "tw");

fn find_codec(vm: &Vm, family: &str, encoding: Value) -> PyResult<Gc<MultibyteCodec>> {
    let name = encoding.downcast::<Str>().ok_or_else(|| vm.type_error("encoding name must be a string."))?;
    let codec = Codec::find_by_name(name.to_utf8(vm)?).filter(|codec| codec.family == family);
    let codec = codec.ok_or_else(|| vm.error::<exc::LookupError>("no such codec is supported."))?;
    Ok(MultibyteCodec { header: Header::new(), codec }.alloc())
}

fn convert_to_text(vm: &Vm, input: Value) -> PyResult<Gc<Str>> {
    input.downcast().map_or_else(|| vm.str(input), Ok)
}

/// The stateless interface of a multibyte encoding.
#[py_class(module = "_multibytecodec")]
struct MultibyteCodec {
    header: Header,
    #[untraced]
    codec: Codec,
}

#[py_methods]
impl MultibyteCodec {
    /// Encodes `input`. Returns the bytes and the number of characters consumed.
    #[py(signature = (input, errors))]
    fn encode(&self, vm: &Vm, input: Value, errors: OrNone<&'static str>) -> EncodeResult {
        let (text, state) = (convert_to_text(vm, input)?, Cell::new(self.codec.create_encoder_state()));
        let (bytes, _) = Conversion::new(vm, &self.codec, &state, errors.0.unwrap_or(STRICT.0)).encode(text, true)?;
        Ok((bytes, text.len()))
    }

    /// Decodes `input`. Returns the text and the number of bytes consumed.
    #[py(signature = (input, errors))]
    fn decode(&self, vm: &Vm, input: Buffer, errors: OrNone<&'static str>) -> DecodeResult {
        let state = Cell::new(self.codec.create_decoder_state());
        let (text, _) = Conversion::new(vm, &self.codec, &state, errors.0.unwrap_or(STRICT.0)).decode(&input, true)?;
        Ok((text, input.len()))
    }
}

/// The fields that the incremental and stream classes share.
#[derive(Trace)]
struct CodecContext {
    codec: Gc<MultibyteCodec>,
    errors: Field<Gc<Str>>,
    #[untraced]
    state: Cell<State>,
}

impl CodecContext {
    /// Creates the context of an instance of `class`, whose `codec` attribute selects the encoding.
    fn new(vm: &Vm, class: Gc<Class>, errors: Option<&str>, create_state: fn(&Codec) -> State) -> PyResult<Self> {
        let codec = vm.get_attr(class.as_value(), name!("codec"))?.downcast::<MultibyteCodec>();
        let codec = codec.ok_or_else(|| vm.type_error("codec is unexpected type"))?;
        let errors = Field::new(Str::new(errors.unwrap_or(STRICT.0)));
        Ok(CodecContext { codec, errors, state: Cell::new(create_state(&codec.codec)) })
    }

    fn start_conversion<'a>(&'a self, vm: &'a Vm) -> PyResult<Conversion<'a>> {
        Ok(Conversion::new(vm, &self.codec.codec, &self.state, self.errors.get().to_utf8(vm)?))
    }
}

/// Defines `ERRORS`, the member table of a class whose `CodecContext` is at `$path`.
macro_rules! impl_errors_attribute {
    ($class:ident, $($path:ident).+) => {
        #[py_methods(ERRORS)]
        impl $class {
            fn __init__(&self, _arguments: Args) {}

            /// The name of the error handler.
            #[py(getter)]
            fn errors(&self) -> Gc<Str> {
                self.$($path).+.errors.get()
            }

            #[py(setter)]
            fn set_errors(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                let value = value.ok_or_else(|| vm.error::<exc::AttributeError>("cannot delete attribute"))?;
                let errors = value.downcast::<Str>().ok_or_else(|| vm.type_error("errors must be a string"))?;
                self.$($path).+.errors.set(self, Str::new(errors.to_utf8(vm)?));
                Ok(())
            }
        }
    };
}

use impl_errors_attribute;
