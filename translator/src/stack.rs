//! The abstract operand stack.
//!
//! Each slot reserves registers above those of all the slots that exist when it is pushed: its *home*. A constant or a
//! local is not copied there until an instruction needs it there, and `SWAP` and `COPY` only rearrange slots. So most
//! stack operations emit no code, and call arguments are usually computed in the registers that the call reads.

use crate::{Result, ensure};
use gantry_compiler::{CURSOR_REGISTERS, ConstIndex, Reg};

/// The exact type of a new collection.
#[derive(Clone, Copy, PartialEq)]
pub enum Collection {
    List,
    Set,
    Dict,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Temporary(Reg, Option<Collection>),
    /// The current value of a named local. It is copied before anything can assign to that local.
    Local(Reg),
    /// The cell in a named local.
    Cell(Reg),
    FreeCell(u16),
    Constant(ConstIndex),
    /// A dict that has not been created yet. `f(**mapping)` does not need it.
    EmptyDict,

    // The rest are not Python objects, and only particular instructions accept them.
    /// The absent receiver of a call.
    Null,
    /// The two results of a method lookup, which are always in their home registers.
    Method,
    Receiver,
    /// The receiver of `__exit__`, which also reserves the three argument registers.
    ExitReceiver,
    Cursor(Reg),
    /// The function of a generator expression, which is in its home register and takes a cursor.
    CursorFunction,
    /// The exception that was being handled before the current one.
    SavedException(Reg),
    /// While this slot exists, `variable` is an inlined comprehension's, in `register`.
    Shadowed {
        variable: u32,
        register: Reg,
    },
    /// A value that can only be popped.
    Unavailable,
}

impl Value {
    pub fn is_object(self) -> bool {
        use Value::*;
        matches!(self, Temporary(..) | Local(_) | Cell(_) | FreeCell(_) | Constant(_) | EmptyDict)
    }

    /// Returns the register that holds this object, if one does.
    pub fn get_register(self) -> Option<Reg> {
        match self {
            Value::Temporary(register, _) | Value::Local(register) | Value::Cell(register) => Some(register),
            _ => None,
        }
    }

    fn count_home_registers(self) -> u16 {
        match self {
            Value::Shadowed { .. } | Value::Unavailable => 0,
            Value::CursorFunction => 2,
            Value::Cursor(_) => CURSOR_REGISTERS,
            Value::ExitReceiver => 4,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub value: Value,
    pub home: Reg,
}

impl Slot {
    pub const UNAVAILABLE: Slot = Slot { value: Value::Unavailable, home: 0 };

    pub fn from_temporary(register: Reg) -> Slot {
        Slot { value: Value::Temporary(register, None), home: register }
    }

    pub fn get_home_end(self) -> Reg {
        self.home + self.value.count_home_registers()
    }

    /// Returns this slot, which holds an object, as it is once that has been copied to its home.
    pub fn to_home(self) -> Slot {
        let collection = match self.value {
            Value::Temporary(_, collection) => collection,
            Value::EmptyDict => Some(Collection::Dict),
            _ => None,
        };
        Slot { value: Value::Temporary(self.home, collection), ..self }
    }
}

/// Returns a stack that each of `stacks` can be converted to by moves.
pub fn merge_stacks(stacks: &[&[Slot]]) -> Result<Vec<Slot>> {
    let first = stacks[0];
    ensure(stacks.iter().all(|stack| stack.len() == first.len()), "paths with different stack depths meet")?;
    let merge_slot = |(index, &slot): (usize, &Slot)| {
        let mut slots = stacks.iter().map(|stack| stack[index]);
        match () {
            _ if slots.clone().all(|other| other == slot) => slot,
            _ if slots.all(|other| other.value.is_object()) => Slot::from_temporary(slot.home),
            _ => Slot::UNAVAILABLE,
        }
    };
    let mut merged: Vec<_> = first.iter().enumerate().map(merge_slot).collect();
    // A copy of a slot cannot keep referring to a register that the moves overwrite.
    let is_overwritten = |index: usize| stacks.iter().any(|stack| stack[index] != merged[index]);
    let destinations: Vec<_> =
        (0..first.len()).filter(|&index| is_overwritten(index)).map(|index| merged[index].home).collect();
    for slot in &mut merged {
        if matches!(slot.value, Value::Temporary(register, _) if register != slot.home && destinations.contains(&register))
        {
            *slot = slot.to_home();
        }
    }
    Ok(merged)
}
