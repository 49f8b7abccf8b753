//! Describes recorded exits and bailouts to the user. `tests/profile/hints.py` measures each hint.

use crate::ir::ExitReason;
use crate::tiering::MAX_INSTRUCTIONS;
use gantry_interp::CodeBlock;
use gantry_interp::feedback::jit_diagnostics::Reason;
use gantry_runtime::Gc;

/// Why a code block is not compiled.
#[derive(Clone, Copy)]
pub enum Bailout {
    /// Its hotness counter has not expired.
    Cold,
    /// Its compilation has started, but the code is not installed yet.
    Pending,
    Budget,
    TooLong,
    NoConvergence,
    Unavailable,
}

pub fn describe_bailout(bailout: Bailout, code_block: Gc<CodeBlock>) -> Reason {
    let call_count = code_block.call_count.get();
    let (text, hint) = match bailout {
        Bailout::Cold => (format!("it did not reach the JIT threshold (calls: {call_count})"), None),
        Bailout::Pending => ("its compilation had not finished".into(), None),
        Bailout::Budget => ("its compilation was postponed, because much other code was being compiled".into(), None),
        Bailout::TooLong => (
            format!(
                "it has {} instructions, and the limit is {MAX_INSTRUCTIONS}",
                code_block.unit().instructions.len()
            ),
            Some("move its hot loop into a function of its own"),
        ),
        Bailout::NoConvergence => ("the compiler's assumptions about its loops did not converge".into(), None),
        Bailout::Unavailable => ("the compiler had too little memory, or could not install code".into(), None),
    };
    Reason { text, hint }
}

/// Recompilation removes most kinds of exit, so only those that can recur have a hint.
pub fn describe_exit(reason: ExitReason) -> Reason {
    let (text, hint) = match reason {
        ExitReason::NeverReached => ("code ran for the first time", None),
        ExitReason::NewShape => ("an operand had a new type", None),
        ExitReason::NewCallee => ("a new function was called", None),
        ExitReason::Overflow => ("an int overflowed a machine word", None),
        ExitReason::OutOfBounds => ("an index was out of range", None),
        ExitReason::OutOfDomain => ("an operand was outside the fast path's domain", None),
        ExitReason::Unbound => ("a variable or attribute was unbound", None),
        ExitReason::UnexpectedResult => ("a special method returned an unexpected result", None),
        ExitReason::WatchedWrite => ("a global that was assumed constant was assigned", None),
        ExitReason::SharedList => ("a list was shared with C code", None),
        ExitReason::AfterCall => ("the code was invalidated during a call", None),
        ExitReason::NewException => ("an exception was raised for the first time", None),
        ExitReason::Raise => {
            ("an exception was raised", Some("test for the common case instead of raising and catching an exception"))
        }
        ExitReason::FrameInspected => (
            "its frame was inspected",
            Some("pass the values that the callee needs, instead of reading them with locals() or sys._getframe()"),
        ),
        ExitReason::Poll | ExitReason::Stress => ("the operation required the interpreter", None),
    };
    Reason { text: text.into(), hint }
}
