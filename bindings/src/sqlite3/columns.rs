//! A statement's result columns: `Cursor.description`, and the choice of converters.

use super::api::Guard;
use super::statement::Statement;
use super::values::{decode_text, get_converters};
use gantry_runtime::prelude::*;

pub const PARSE_DECLTYPES: i32 = 1;
pub const PARSE_COLNAMES: i32 = 2;

/// The column metadata, which is computed once for each compilation of a statement.
#[heap_object]
pub struct Columns {
    header: Header,
    recompilation_count: i32,
    /// A tuple, or None if the statement has no columns.
    pub description: Value,
    /// For each column, the uppercase type in its name and its uppercase declared type, or None for either. Empty if
    /// the connection does not detect types.
    type_names: Gc<Tuple>,
}

/// Splits `name [type]` into its parts.
fn split_column_name(name: &[u8]) -> (&[u8], Option<&[u8]>) {
    let Some(start) = name.iter().position(|&byte| byte == b'[') else { return (name, None) };
    let before_end = name[start..].iter().position(|&byte| byte == b']').map(|length| &name[start..start + length]);
    let type_name = before_end.and_then(|text| text.rsplit(|&byte| byte == b'[').next());
    (name[..start].strip_suffix(b" ").unwrap_or(&name[..start]), type_name)
}

fn to_converter_key(vm: &Vm, type_name: Option<&[u8]>) -> PyResult {
    let Some(type_name) = type_name else { return Ok(Value::NONE) };
    vm.call_method(decode_text(vm, type_name)?, name!("upper"), &[])
}

impl Columns {
    #[inline]
    pub fn get(vm: &Vm, guard: &mut Guard, statement: &Statement, detect_types: i32) -> PyResult<Gc<Columns>> {
        let recompilation_count = guard.get_recompilation_count(&statement.raw);
        match statement.columns.get().filter(|columns| columns.recompilation_count == recompilation_count) {
            Some(columns) => Ok(columns),
            None => Columns::create(vm, guard, statement, detect_types),
        }
    }

    fn create(vm: &Vm, guard: &mut Guard, statement: &Statement, detect_types: i32) -> PyResult<Gc<Columns>> {
        let (mut entries, mut type_names) = (ValueVec::new(), ValueVec::new());
        for index in 0..guard.get_column_count(&statement.raw) {
            let full_name = guard.get_column_name(&statement.raw, index).to_vec();
            let (name, named_type) =
                if detect_types & PARSE_COLNAMES != 0 { split_column_name(&full_name) } else { (&full_name[..], None) };
            let mut entry = [Value::NONE; 7];
            entry[0] = decode_text(vm, name)?;
            entries.push(Tuple::new(&entry).as_value());
            if detect_types != 0 {
                let declared_type = guard
                    .get_declared_type(&statement.raw, index)
                    .filter(|_| detect_types & PARSE_DECLTYPES != 0)
                    .and_then(|text| text.split(|byte| b" (".contains(byte)).next().map(<[u8]>::to_vec));
                type_names.push(to_converter_key(vm, named_type)?);
                type_names.push(to_converter_key(vm, declared_type.as_deref())?);
            }
        }
        let columns = Columns {
            header: Header::new(),
            recompilation_count: guard.get_recompilation_count(&statement.raw),
            description: (!entries.is_empty()).then(|| Tuple::new(&entries)).into_value(),
            type_names: Tuple::new(&type_names),
        }
        .alloc();
        statement.columns.set(statement, Some(columns));
        Ok(columns)
    }

    /// Returns the registered converter, or None, for each column. Returns `None` if no column has one.
    #[inline]
    pub fn find_converters(&self) -> Option<Gc<Tuple>> {
        if self.type_names.is_empty() {
            return None;
        }
        let find_converter = |keys: &[Value]| keys.iter().find_map(|key| get_converters().get_str(key.downcast()?));
        let converters: ValueVec =
            self.type_names.as_slice().chunks(2).map(|keys| find_converter(keys).into_value()).collect();
        converters.iter().any(|converter| !converter.is_none()).then(|| Tuple::new(&converters))
    }
}
