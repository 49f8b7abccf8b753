//! `_opcode`: metadata for CPython 3.14's opcodes, which `dis` needs to decode `co_code`.

use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_opcode",
    doc: "Classifies CPython's opcodes, for the `opcode` and `dis` modules.",
    functions: &[Opcodes::CLASSIFIERS, Opcodes::MEMBERS],
    classes: &[],
    init: |_, module| {
        ["ENABLE_SPECIALIZATION", "ENABLE_SPECIALIZATION_FT"].into_iter().for_each(|name| module.add(name, 0));
        Ok(())
    },
};

const OPERATOR_NAMES: &str =
    "ADD AND FLOOR_DIVIDE LSHIFT MATRIX_MULTIPLY MULTIPLY REMAINDER OR POWER RSHIFT SUBTRACT TRUE_DIVIDE XOR";
const OPERATOR_SYMBOLS: &str = "+ & // << @ * % | ** >> - / ^";

struct Opcodes;

macro_rules! define_classifiers {
    ($($name:ident: $opcodes:pat,)*) => {
        #[py_functions(CLASSIFIERS)]
        impl Opcodes {$(
            /// Returns whether `opcode` is in the category that this function names.
            #[py(signature = (opcode))]
            fn $name(opcode: i32) -> bool {
                matches!(opcode, $opcodes)
            }
        )*}
    };
}

define_classifiers! {
    is_valid: 0..=120 | 128..=211 | 234..=266,
    has_arg: 44..=120 | 128 | 143..=153 | 155..=195 | 197 | 200 | 209..=211 | 237 | 239 | 241..=245 | 247..=251 | 253
        | 255 | 257..=261 | 263..=266,
    has_const: 82 | 190 | 191,
    has_name: 61 | 64 | 65 | 72 | 73 | 80 | 91..=93 | 96 | 110 | 115 | 116 | 179 | 189 | 194 | 195 | 200 | 249,
    has_jump: 68 | 70 | 75..=77 | 100..=103 | 106 | 172..=176 | 237 | 248 | 257..=260,
    has_free: 62 | 90 | 97 | 111,
    has_local: 3 | 63 | 83..=89 | 112..=114 | 261 | 266,
    has_exc: 263..=265,
}

fn build_intrinsic_names(names: &str) -> Gc<List> {
    names.split_whitespace().map(|name| format!("INTRINSIC_{name}").into_value()).collect()
}

#[py_functions]
impl Opcodes {
    /// Return the name and symbol for each argument of `BINARY_OP`.
    fn get_nb_ops() -> Gc<List> {
        let operators = [("", ""), ("INPLACE_", "=")].into_iter().flat_map(|(prefix, suffix)| {
            let base_operators = OPERATOR_NAMES.split(' ').zip(OPERATOR_SYMBOLS.split(' '));
            base_operators
                .map(move |(name, symbol)| (format!("NB_{prefix}{name}"), format!("{symbol}{suffix}")).into_value())
        });
        operators.chain([("NB_SUBSCR", "[]").into_value()]).collect()
    }

    /// Return the name for each argument of `CALL_INTRINSIC_1`.
    fn get_intrinsic1_descs() -> Gc<List> {
        build_intrinsic_names(
            "1_INVALID PRINT IMPORT_STAR STOPITERATION_ERROR ASYNC_GEN_WRAP UNARY_POSITIVE LIST_TO_TUPLE TYPEVAR \
             PARAMSPEC TYPEVARTUPLE SUBSCRIPT_GENERIC TYPEALIAS",
        )
    }

    /// Return the name for each argument of `CALL_INTRINSIC_2`.
    fn get_intrinsic2_descs() -> Gc<List> {
        build_intrinsic_names(
            "2_INVALID PREP_RERAISE_STAR TYPEVAR_WITH_BOUND TYPEVAR_WITH_CONSTRAINTS SET_FUNCTION_TYPE_PARAMS \
             SET_TYPEPARAM_DEFAULT",
        )
    }

    /// Return the method name for each argument of `LOAD_SPECIAL`.
    fn get_special_method_names() -> Gc<List> {
        ["__enter__", "__exit__", "__aenter__", "__aexit__"].into_iter().map(IntoValue::into_value).collect()
    }

    /// Return None, as CPython does when it is built without specialization statistics.
    fn get_specialization_stats() {}

    /// Raise RuntimeError, as CPython does when it is built without its JIT.
    /// Signature: `($module, /, code, offset)`
    fn get_executor(vm: &Vm, _args: Args) -> PyResult {
        Err(vm.runtime_error("Executors not available in this build"))
    }

    /// Raise NotImplementedError, since Gantry's bytecode is register-based.
    /// Signature: `($module, opcode, oparg=None, /, *, jump=None)`
    fn stack_effect(vm: &Vm, _args: Args) -> PyResult {
        Err(vm.error::<exc::NotImplementedError>("stack_effect() is not supported"))
    }
}
