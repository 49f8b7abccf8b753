//! The opcodes that CPython 3.14's compiler emits, and their named arguments.

pub type Opcode = u8;

pub const CACHE: Opcode = 0;
pub const BINARY_SLICE: Opcode = 1;
pub const BUILD_TEMPLATE: Opcode = 2;
pub const CALL_FUNCTION_EX: Opcode = 4;
pub const CHECK_EG_MATCH: Opcode = 5;
pub const CHECK_EXC_MATCH: Opcode = 6;
pub const DELETE_SUBSCR: Opcode = 8;
pub const END_FOR: Opcode = 9;
pub const END_SEND: Opcode = 10;
pub const FORMAT_SIMPLE: Opcode = 12;
pub const FORMAT_WITH_SPEC: Opcode = 13;
pub const GET_AITER: Opcode = 14;
pub const GET_ANEXT: Opcode = 15;
pub const GET_ITER: Opcode = 16;
pub const GET_LEN: Opcode = 18;
pub const GET_YIELD_FROM_ITER: Opcode = 19;
pub const LOAD_BUILD_CLASS: Opcode = 21;
pub const LOAD_LOCALS: Opcode = 22;
pub const MAKE_FUNCTION: Opcode = 23;
pub const MATCH_KEYS: Opcode = 24;
pub const MATCH_MAPPING: Opcode = 25;
pub const MATCH_SEQUENCE: Opcode = 26;
pub const NOP: Opcode = 27;
pub const NOT_TAKEN: Opcode = 28;
pub const POP_EXCEPT: Opcode = 29;
pub const POP_ITER: Opcode = 30;
pub const POP_TOP: Opcode = 31;
pub const PUSH_EXC_INFO: Opcode = 32;
pub const PUSH_NULL: Opcode = 33;
pub const RETURN_GENERATOR: Opcode = 34;
pub const RETURN_VALUE: Opcode = 35;
pub const SETUP_ANNOTATIONS: Opcode = 36;
pub const STORE_SLICE: Opcode = 37;
pub const STORE_SUBSCR: Opcode = 38;
pub const TO_BOOL: Opcode = 39;
pub const UNARY_INVERT: Opcode = 40;
pub const UNARY_NEGATIVE: Opcode = 41;
pub const UNARY_NOT: Opcode = 42;
pub const WITH_EXCEPT_START: Opcode = 43;
pub const BINARY_OP: Opcode = 44;
pub const BUILD_INTERPOLATION: Opcode = 45;
pub const BUILD_LIST: Opcode = 46;
pub const BUILD_MAP: Opcode = 47;
pub const BUILD_SET: Opcode = 48;
pub const BUILD_SLICE: Opcode = 49;
pub const BUILD_STRING: Opcode = 50;
pub const BUILD_TUPLE: Opcode = 51;
pub const CALL: Opcode = 52;
pub const CALL_INTRINSIC_1: Opcode = 53;
pub const CALL_INTRINSIC_2: Opcode = 54;
pub const CALL_KW: Opcode = 55;
pub const COMPARE_OP: Opcode = 56;
pub const CONTAINS_OP: Opcode = 57;
pub const CONVERT_VALUE: Opcode = 58;
pub const COPY: Opcode = 59;
pub const COPY_FREE_VARS: Opcode = 60;
pub const DELETE_ATTR: Opcode = 61;
pub const DELETE_DEREF: Opcode = 62;
pub const DELETE_FAST: Opcode = 63;
pub const DELETE_GLOBAL: Opcode = 64;
pub const DELETE_NAME: Opcode = 65;
pub const DICT_MERGE: Opcode = 66;
pub const DICT_UPDATE: Opcode = 67;
pub const END_ASYNC_FOR: Opcode = 68;
pub const EXTENDED_ARG: Opcode = 69;
pub const FOR_ITER: Opcode = 70;
pub const GET_AWAITABLE: Opcode = 71;
pub const IMPORT_FROM: Opcode = 72;
pub const IMPORT_NAME: Opcode = 73;
pub const IS_OP: Opcode = 74;
pub const JUMP_BACKWARD: Opcode = 75;
pub const JUMP_BACKWARD_NO_INTERRUPT: Opcode = 76;
pub const JUMP_FORWARD: Opcode = 77;
pub const LIST_APPEND: Opcode = 78;
pub const LIST_EXTEND: Opcode = 79;
pub const LOAD_ATTR: Opcode = 80;
pub const LOAD_COMMON_CONSTANT: Opcode = 81;
pub const LOAD_CONST: Opcode = 82;
pub const LOAD_DEREF: Opcode = 83;
pub const LOAD_FAST: Opcode = 84;
pub const LOAD_FAST_AND_CLEAR: Opcode = 85;
pub const LOAD_FAST_BORROW: Opcode = 86;
pub const LOAD_FAST_BORROW_LOAD_FAST_BORROW: Opcode = 87;
pub const LOAD_FAST_CHECK: Opcode = 88;
pub const LOAD_FAST_LOAD_FAST: Opcode = 89;
pub const LOAD_FROM_DICT_OR_DEREF: Opcode = 90;
pub const LOAD_FROM_DICT_OR_GLOBALS: Opcode = 91;
pub const LOAD_GLOBAL: Opcode = 92;
pub const LOAD_NAME: Opcode = 93;
pub const LOAD_SMALL_INT: Opcode = 94;
pub const LOAD_SPECIAL: Opcode = 95;
pub const LOAD_SUPER_ATTR: Opcode = 96;
pub const MAKE_CELL: Opcode = 97;
pub const MAP_ADD: Opcode = 98;
pub const MATCH_CLASS: Opcode = 99;
pub const POP_JUMP_IF_FALSE: Opcode = 100;
pub const POP_JUMP_IF_NONE: Opcode = 101;
pub const POP_JUMP_IF_NOT_NONE: Opcode = 102;
pub const POP_JUMP_IF_TRUE: Opcode = 103;
pub const RAISE_VARARGS: Opcode = 104;
pub const RERAISE: Opcode = 105;
pub const SEND: Opcode = 106;
pub const SET_ADD: Opcode = 107;
pub const SET_FUNCTION_ATTRIBUTE: Opcode = 108;
pub const SET_UPDATE: Opcode = 109;
pub const STORE_ATTR: Opcode = 110;
pub const STORE_DEREF: Opcode = 111;
pub const STORE_FAST: Opcode = 112;
pub const STORE_FAST_LOAD_FAST: Opcode = 113;
pub const STORE_FAST_STORE_FAST: Opcode = 114;
pub const STORE_GLOBAL: Opcode = 115;
pub const STORE_NAME: Opcode = 116;
pub const SWAP: Opcode = 117;
pub const UNPACK_EX: Opcode = 118;
pub const UNPACK_SEQUENCE: Opcode = 119;
pub const YIELD_VALUE: Opcode = 120;
pub const RESUME: Opcode = 128;

// The arguments of `CALL_INTRINSIC_1`.
pub const INTRINSIC_PRINT: u32 = 1;
pub const INTRINSIC_IMPORT_STAR: u32 = 2;
pub const INTRINSIC_STOPITERATION_ERROR: u32 = 3;
pub const INTRINSIC_ASYNC_GEN_WRAP: u32 = 4;
pub const INTRINSIC_UNARY_POSITIVE: u32 = 5;
pub const INTRINSIC_LIST_TO_TUPLE: u32 = 6;
pub const INTRINSIC_TYPEVAR: u32 = 7;
pub const INTRINSIC_PARAMSPEC: u32 = 8;
pub const INTRINSIC_TYPEVARTUPLE: u32 = 9;
pub const INTRINSIC_SUBSCRIPT_GENERIC: u32 = 10;
pub const INTRINSIC_TYPEALIAS: u32 = 11;

// The arguments of `CALL_INTRINSIC_2`.
pub const INTRINSIC_PREP_RERAISE_STAR: u32 = 1;
pub const INTRINSIC_TYPEVAR_WITH_BOUND: u32 = 2;
pub const INTRINSIC_TYPEVAR_WITH_CONSTRAINTS: u32 = 3;
pub const INTRINSIC_SET_FUNCTION_TYPE_PARAMS: u32 = 4;
pub const INTRINSIC_SET_TYPEPARAM_DEFAULT: u32 = 5;

// Arguments of `BINARY_OP`.
pub const NB_SUBTRACT: u32 = 10;
pub const NB_SUBSCR: u32 = 26;

// Arguments of `LOAD_COMMON_CONSTANT`. `all` and `any` follow `tuple`.
pub const CONSTANT_ASSERTION_ERROR: u32 = 0;
pub const CONSTANT_NOT_IMPLEMENTED_ERROR: u32 = 1;
pub const CONSTANT_BUILTIN_TUPLE: u32 = 2;

// The arguments of `SET_FUNCTION_ATTRIBUTE`.
pub const FUNCTION_DEFAULTS: u32 = 1;
pub const FUNCTION_KEYWORD_DEFAULTS: u32 = 2;
pub const FUNCTION_CLOSURE: u32 = 8;
pub const FUNCTION_ANNOTATE: u32 = 16;

/// Returns the number of inline cache words that follow `opcode`.
pub fn get_cache_count(opcode: Opcode) -> u32 {
    match opcode {
        STORE_SUBSCR | COMPARE_OP | CONTAINS_OP | FOR_ITER | JUMP_BACKWARD | LOAD_SUPER_ATTR | POP_JUMP_IF_FALSE
        | POP_JUMP_IF_NONE | POP_JUMP_IF_NOT_NONE | POP_JUMP_IF_TRUE | SEND | UNPACK_SEQUENCE => 1,
        TO_BOOL | CALL | CALL_KW => 3,
        LOAD_GLOBAL | STORE_ATTR => 4,
        BINARY_OP => 5,
        LOAD_ATTR => 9,
        _ => 0,
    }
}
