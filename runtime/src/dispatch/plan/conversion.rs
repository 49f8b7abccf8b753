//! Conversion to a number: an index, `int` and `float`.

use super::resolver::{FIRST, Resolver};
use super::{ResultConversion, Step};
use crate::prelude::*;

impl Resolver {
    pub fn resolve_index(&mut self) {
        if self.first_shape.class().is_subclass_of(Int::class()) {
            self.push_step(Step::Return(FIRST));
        } else {
            self.resolve_method_call(name!("__index__"), &[FIRST], ResultConversion::Index);
        }
    }

    pub fn resolve_int(&mut self) {
        if !self.push_special_call(name!("__int__"), &[FIRST], ResultConversion::Int) {
            self.resolve_method_call(name!("__index__"), &[FIRST], ResultConversion::IndexToInt);
        }
    }

    pub fn resolve_float(&mut self) {
        if !self.push_special_call(name!("__float__"), &[FIRST], ResultConversion::Float) {
            self.resolve_method_call(name!("__index__"), &[FIRST], ResultConversion::IndexToFloat);
        }
    }
}
