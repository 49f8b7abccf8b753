//! SQL's math functions, which every distribution's SQLite has and the bundled library is compiled without.

use super::SqlValue;
use libsqlite3_sys as ffi;
use std::ffi::{CStr, c_int};

// Rust's own versions can differ from the C library's in the last digit.
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

/// SQLite converts a NaN result to NULL.
enum Function {
    Constant(f64),
    /// Returns an integer argument unchanged.
    Rounding(fn(f64) -> f64),
    Unary(fn(f64) -> f64),
    /// Returns NULL unless the argument is positive.
    Logarithm(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

static FUNCTIONS: [(&CStr, Function); 30] = [
    (c"acos", Function::Unary(f64::acos)),
    (c"acosh", Function::Unary(|x| acosh(x))),
    (c"asin", Function::Unary(f64::asin)),
    (c"asinh", Function::Unary(|x| asinh(x))),
    (c"atan", Function::Unary(f64::atan)),
    (c"atan2", Function::Binary(f64::atan2)),
    (c"atanh", Function::Unary(|x| atanh(x))),
    (c"ceil", Function::Rounding(f64::ceil)),
    (c"ceiling", Function::Rounding(f64::ceil)),
    (c"cos", Function::Unary(f64::cos)),
    (c"cosh", Function::Unary(f64::cosh)),
    (c"degrees", Function::Unary(f64::to_degrees)),
    (c"exp", Function::Unary(f64::exp)),
    (c"floor", Function::Rounding(f64::floor)),
    (c"ln", Function::Logarithm(f64::ln)),
    (c"log", Function::Logarithm(f64::log10)),
    (c"log", Function::Binary(|base, x| if base > 1.0 && x > 0.0 { x.ln() / base.ln() } else { f64::NAN })),
    (c"log10", Function::Logarithm(f64::log10)),
    (c"log2", Function::Logarithm(f64::log2)),
    (c"mod", Function::Binary(|x, y| x % y)),
    (c"pi", Function::Constant(std::f64::consts::PI)),
    (c"pow", Function::Binary(f64::powf)),
    (c"power", Function::Binary(f64::powf)),
    (c"radians", Function::Unary(f64::to_radians)),
    (c"sin", Function::Unary(f64::sin)),
    (c"sinh", Function::Unary(f64::sinh)),
    (c"sqrt", Function::Unary(f64::sqrt)),
    (c"tan", Function::Unary(f64::tan)),
    (c"tanh", Function::Unary(f64::tanh)),
    (c"trunc", Function::Rounding(f64::trunc)),
];

impl Function {
    fn get_argument_count(&self) -> c_int {
        match self {
            Function::Constant(_) => 0,
            Function::Binary(_) => 2,
            _ => 1,
        }
    }

    /// Returns `None` for NULL. `get_argument` returns `None` for an argument that is not a number.
    fn evaluate(&self, get_argument: impl Fn(usize) -> Option<SqlValue<'static>>) -> Option<SqlValue<'static>> {
        let get_real = |index| match get_argument(index)? {
            SqlValue::Integer(number) => Some(number as f64),
            SqlValue::Real(number) => Some(number),
            _ => None,
        };
        Some(SqlValue::Real(match self {
            Function::Constant(number) => *number,
            Function::Rounding(_) if let integer @ SqlValue::Integer(_) = get_argument(0)? => return Some(integer),
            Function::Rounding(function) | Function::Unary(function) => function(get_real(0)?),
            Function::Logarithm(function) => function(get_real(0).filter(|&x| x > 0.0)?),
            Function::Binary(function) => function(get_real(0)?, get_real(1)?),
        }))
    }
}

unsafe extern "C" fn call_math_function(
    context: *mut ffi::sqlite3_context,
    _: c_int,
    arguments: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: the user data is a `Function`, and SQLite passes as many arguments as it was registered with.
    unsafe {
        let get_argument = |index| {
            let argument = *arguments.add(index);
            let is_number =
                matches!(ffi::sqlite3_value_numeric_type(argument), ffi::SQLITE_INTEGER | ffi::SQLITE_FLOAT);
            if is_number { SqlValue::from_raw(argument) } else { None }
        };
        let function = &*ffi::sqlite3_user_data(context).cast::<Function>();
        function.evaluate(get_argument).unwrap_or(SqlValue::Null).store_result(context);
    }
}

/// # Safety
/// `connection` must be open, and no other thread may be using it.
pub(super) unsafe fn register_functions(connection: *mut ffi::sqlite3) {
    let flags = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
    for (name, function) in &FUNCTIONS {
        let (count, data) = (function.get_argument_count(), std::ptr::from_ref(function).cast_mut().cast());
        // SAFETY: the caller guarantees exclusive use of `connection`. `name` and `data` are static.
        unsafe {
            ffi::sqlite3_create_function_v2(
                connection,
                name.as_ptr(),
                count,
                flags,
                data,
                Some(call_math_function),
                None,
                None,
                None,
            )
        };
    }
}
