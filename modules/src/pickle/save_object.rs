//! Serialization of objects by qualified name, or through the `__reduce__` protocol.

use super::opcode::*;
use super::save::{AddOpcodes, Saver};
use super::{
    PicklingError, import_attribute, import_module, map_compat_name, replace_error, resolve_dotted_name,
    split_dotted_name,
};
use gantry_interp::Function;
use gantry_runtime::prelude::*;

impl Saver<'_> {
    #[cold]
    fn raise_pickling_error(&self, message: impl IntoValue) -> Raised {
        self.vm.error::<PicklingError>(message)
    }

    #[cold]
    fn raise_wrong_type(&self, requirement: &str, actual: Value) -> Raised {
        self.raise_pickling_error(format!("{requirement}, not {}", actual.class().get_full_name()))
    }

    pub fn save_object(&mut self, object: Value) -> PyResult<()> {
        let (vm, class) = (self.vm, object.class());
        let override_result = self.reducer_override.map(|hook| vm.call(hook, &[object])).transpose()?;
        let reduce_value = match override_result.filter(|&reduce_value| reduce_value != Value::NOT_IMPLEMENTED) {
            Some(reduce_value) => reduce_value,
            None if class.is::<Class>() || class.is::<Function>() => {
                let singletons = [Value::NONE, Value::NOT_IMPLEMENTED, Value::ELLIPSIS];
                return match singletons.into_iter().find(|singleton| singleton.class().as_value() == object) {
                    Some(singleton) => self.save_call(object, class.as_value(), &[singleton]),
                    None => self.save_global(object, None),
                };
            }
            None => match vm.get_item_opt(self.get_dispatch_table()?, class.as_value())? {
                Some(reducer) => vm.call(reducer, &[object])?,
                None if object.is::<Class>() => return self.save_global(object, None),
                None => self.call_reduce(object)?,
            },
        };
        let result = match (reduce_value.downcast::<Str>(), reduce_value.downcast::<Tuple>()) {
            (Some(name), _) => return self.save_global(object, Some(name)),
            (_, Some(reduce_value)) => self.save_reduce(object, reduce_value.as_slice()),
            _ => Err(self.raise_wrong_type("__reduce__ must return a string or tuple", reduce_value)),
        };
        result.map_err(|raised| self.add_serialization_note(raised, object, "object", None))
    }

    fn get_dispatch_table(&self) -> PyResult {
        static COPYREG_DISPATCH_TABLE: Root<Value> = Root::new();
        let get_copyreg_table =
            || COPYREG_DISPATCH_TABLE.get_or_try_init(|| import_attribute(self.vm, "copyreg", name!("dispatch_table")));
        self.dispatch_table.map_or_else(get_copyreg_table, Ok)
    }

    fn call_reduce(&self, object: Value) -> PyResult {
        let vm = self.vm;
        if let Some(reduce) = vm.get_attr_opt(object, name!("__reduce_ex__"))? {
            return vm.call(reduce, &[self.options.protocol.into_value()]);
        }
        let reduce = vm.get_attr_opt(object, name!("__reduce__"))?;
        vm.call(
            reduce.ok_or_else(|| {
                self.raise_pickling_error(format!("Can't pickle {} object", object.class().get_full_name()))
            })?,
            &[],
        )
    }

    /// Serializes `object` as the result of `callee(*arguments)`.
    pub fn save_call(&mut self, object: Value, callee: Value, arguments: &[Value]) -> PyResult<()> {
        self.save_reduce(object, &[callee, Tuple::new(arguments).as_value()])
    }

    fn save_reduce(&mut self, object: Value, reduce_value: &[Value]) -> PyResult<()> {
        let vm = self.vm;
        if !(2..=6).contains(&reduce_value.len()) {
            return Err(self.raise_pickling_error("tuple returned by __reduce__ must contain 2 through 6 elements"));
        }
        let [state, items, pairs, setter] =
            [2, 3, 4, 5].map(|index| reduce_value.get(index).and_then(|part| part.to_option()));
        let check_item = |ordinal: &str, part: Option<Value>, kind: &str, predicate: &dyn Fn(Value) -> bool| match part
        {
            Some(part) if !predicate(part) => Err(self
                .raise_wrong_type(&format!("{ordinal} item of the tuple returned by __reduce__ must be {kind}"), part)),
            _ => Ok(()),
        };
        check_item("first", Some(reduce_value[0]), "callable", &Value::is_callable)?;
        check_item("second", Some(reduce_value[1]), "a tuple", &Value::is::<Tuple>)?;
        check_item("fourth", items, "an iterator", &|part| vm.is_iterator(part))?;
        check_item("fifth", pairs, "an iterator", &|part| vm.is_iterator(part))?;
        check_item("sixth", setter, "callable", &Value::is_callable)?;

        self.save_construction(object, reduce_value[0], reduce_value[1])?;
        if !self.write_memo_get(object, &[POP])? {
            self.memoize(object)?;
        }
        let iter_items = |iterator: Option<Value>| std::iter::from_fn(move || vm.next(iterator?).transpose());
        self.save_items(object, AddOpcodes::FOR_LIST, iter_items(items))?;
        let as_pair = |item: PyResult| match item?.downcast::<Tuple>().map(|tuple| tuple.as_slice()) {
            Some(&[key, value]) => Ok((key, value)),
            _ => Err(vm.type_error("dict items iterator must return 2-tuples")),
        };
        self.save_pairs(object, AddOpcodes::FOR_DICT, iter_items(pairs).map(as_pair))?;
        let Some(state) = state else { return Ok(()) };
        if let Some(setter) = setter {
            self.save_component(setter, object, "state setter", None)?;
            self.save(object)?;
        }
        self.save_component(state, object, "state", None)?;
        self.output.write(if setter.is_some() { &[TUPLE2, REDUCE, POP] } else { &[BUILD] });
        Ok(())
    }

    /// Writes the instructions that construct `object`, without its items or state.
    fn save_construction(&mut self, object: Value, callee: Value, arguments: Value) -> PyResult<()> {
        let vm = self.vm;
        let name = if self.is_protocol_at_least(2) { vm.get_attr_opt(callee, name!("__name__"))? } else { None };
        match (
            name.and_then(Value::downcast::<Str>).and_then(|text| text.as_str()),
            arguments.downcast::<Tuple>().map_or(&[][..], |tuple| tuple.as_slice()),
        ) {
            (Some("__newobj__"), []) => {
                Err(self.raise_pickling_error("__newobj__ expected at least 1 argument, got 0"))
            }
            (Some("__newobj__"), &[class, ref rest @ ..]) => {
                self.check_class("__newobj__", class)?;
                let actual = vm.get_attr_opt(object, name!("__class__"))?.unwrap_or(object.class().as_value());
                if actual != class {
                    let (actual, class) = (vm.repr(actual)?, vm.repr(class)?);
                    return Err(self.raise_pickling_error(format!(
                        "first argument to __newobj__() must be {actual}, not {class}"
                    )));
                }
                self.save_new(object, class, &[Tuple::new(rest).as_value()], NEWOBJ)
            }
            (Some("__newobj_ex__"), &[class, positional, keywords]) => {
                self.save_new_with_keywords(object, class, positional, keywords)
            }
            (Some("__newobj_ex__"), items) => {
                Err(self.raise_pickling_error(format!("__newobj_ex__ expected 3 arguments, got {}", items.len())))
            }
            _ => self.save_reconstructor(object, callee, arguments),
        }
    }

    fn check_class(&self, function: &str, class: Value) -> PyResult<()> {
        if class.is::<Class>() {
            Ok(())
        } else {
            Err(self.raise_wrong_type(&format!("first argument to {function}() must be a class"), class))
        }
    }

    fn save_reconstructor(&mut self, object: Value, callee: Value, arguments: Value) -> PyResult<()> {
        self.save_component(callee, object, "reconstructor", None)?;
        self.save_component(arguments, object, "reconstructor arguments", None).map(|()| self.output.write(&[REDUCE]))
    }

    fn save_new(&mut self, object: Value, class: Value, arguments: &[Value], opcode: u8) -> PyResult<()> {
        self.save_component(class, object, "class", None)?;
        arguments.iter().try_for_each(|&part| self.save_component(part, object, "__new__ arguments", None))?;
        self.output.write(&[opcode]);
        Ok(())
    }

    fn save_new_with_keywords(
        &mut self,
        object: Value,
        class: Value,
        positional: Value,
        keywords: Value,
    ) -> PyResult<()> {
        let vm = self.vm;
        self.check_class("__newobj_ex__", class)?;
        let Some(rest) = positional.downcast::<Tuple>() else {
            return Err(self.raise_wrong_type("second argument to __newobj_ex__() must be a tuple", positional));
        };
        if !keywords.is::<Dict>() {
            return Err(self.raise_wrong_type("third argument to __newobj_ex__() must be a dict", keywords));
        }
        if self.is_protocol_at_least(4) {
            return self.save_new(object, class, &[positional, keywords], NEWOBJ_EX);
        }
        let arguments: ValueVec =
            [vm.get_attr(class, name!("__new__"))?, class].into_iter().chain(rest.iter()).collect();
        let constructor =
            vm.call_with_dict(import_attribute(vm, "functools", name!("partial"))?, &arguments, keywords.downcast())?;
        self.save_reconstructor(object, constructor, Tuple::empty().as_value())
    }

    fn save_global(&mut self, object: Value, path: Option<Gc<Str>>) -> PyResult<()> {
        let vm = self.vm;
        let get_qualified_name = || {
            vm.get_attr_opt(object, name!("__qualname__"))?.map_or_else(|| vm.get_attr(object, name!("__name__")), Ok)
        };
        let path = path.map_or_else(|| vm.str(get_qualified_name()?), Ok)?;
        let module = self.find_module_name(object, path)?;
        if self.is_protocol_at_least(2) && self.save_extension(module, path)? {
            return Ok(());
        }
        if self.is_protocol_at_least(4) {
            self.save(module)?;
            self.save(path.as_value())?;
            self.output.write(&[STACK_GLOBAL]);
            return self.memoize(object);
        }
        // Protocols below 4 cannot encode dotted names, so each component after the first becomes a `getattr` call.
        let parts: ValueVec = split_dotted_name(&path).map(Name::into_value).collect();
        for _ in 1..parts.len() {
            self.save(vm.get_builtin(name!("getattr"))?)?;
            self.output.write(if self.is_protocol_at_least(2) { &[] } else { &[MARK] });
        }
        self.save_names_as_text(module, parts[0])?;
        for &part in &parts[1..] {
            self.save(part)?;
            self.output.write(&[if self.is_protocol_at_least(2) { TUPLE2 } else { TUPLE }, REDUCE]);
        }
        self.memoize(object)
    }

    /// Returns the name of a module in which `path` resolves to `object`.
    fn find_module_name(&self, object: Value, path: Gc<Str>) -> PyResult {
        let vm = self.vm;
        if split_dotted_name(&path).any(|part| part.eq_str("<locals>")) {
            return Err(self.raise_pickling_error(format!("Can't pickle local object {}", vm.repr(object)?)));
        }
        let declared_module = vm.get_attr_opt(object, name!("__module__"))?.and_then(Value::to_option);
        let name = declared_module.map_or_else(|| self.search_modules(object, path), Ok)?;
        let format_message = |reason: String| Ok(format!("Can't pickle {}: {reason}", vm.repr(object)?));
        let is_pending =
            |raised: &Raised, class: Gc<Class>| vm.get_pending_exception(raised).as_value().has_class(class);
        let module = import_module(vm, name).map_err(|raised| {
            match is_pending(&raised, exc::ImportError::class()) || is_pending(&raised, exc::ValueError::class()) {
                true => replace_error::<PicklingError>(vm, raised, |error| format_message(vm.str(error)?.to_string())),
                false => raised,
            }
        })?;
        match resolve_dotted_name(vm, module, path) {
            Ok(resolved) if resolved == object => Ok(name),
            Ok(_) => Err(self.raise_pickling_error(format_message(format!(
                "it's not the same object as {}.{path}",
                vm.str(name)?
            ))?)),
            Err(raised) if is_pending(&raised, exc::AttributeError::class()) => {
                Err(replace_error::<PicklingError>(vm, raised, |_| {
                    format_message(format!("it's not found as {}.{path}", vm.str(name)?))
                }))
            }
            Err(raised) => Err(raised),
        }
    }

    fn search_modules(&self, object: Value, path: Gc<Str>) -> PyResult {
        let (vm, modules) = (self.vm, Dict::new());
        modules.merge(vm, import_attribute(vm, "sys", name!("modules"))?)?;
        for (name, module) in modules.iter().filter(|(_, module)| !module.is_none()) {
            let is_main =
                name.downcast::<Str>().is_some_and(|name| name.eq_str("__main__") || name.eq_str("__mp_main__"));
            if !is_main
                && vm.catch_exception::<exc::AttributeError, _>(resolve_dotted_name(vm, module, path))? == Some(object)
            {
                return Ok(name);
            }
        }
        Ok(name!("__main__").as_value())
    }

    /// Writes the extension code that `copyreg` has for a global. Returns false if none is registered.
    fn save_extension(&mut self, module: Value, path: Gc<Str>) -> PyResult<bool> {
        let vm = self.vm;
        let registry = import_attribute(vm, "copyreg", name!("_extension_registry"))?;
        let Some(code) = vm.get_item_opt(registry, (module, path).into_value())? else { return Ok(false) };
        match i64::from_value(vm, code)?.unwrap_or_default() {
            code @ 1..0x100 => self.output.write_int_instruction(EXT1, code as u64, 1),
            code @ 0x100..0x10000 => self.output.write_int_instruction(EXT2, code as u64, 2),
            code @ 0x10000..0x8000_0000 => self.output.write_int_instruction(EXT4, code as u64, 4),
            code => return Err(vm.runtime_error(format!("extension code {code} is out of range"))),
        }
        Ok(true)
    }

    fn save_names_as_text(&mut self, module: Value, name: Value) -> PyResult<()> {
        let vm = self.vm;
        let tables = [name!("REVERSE_NAME_MAPPING"), name!("REVERSE_IMPORT_MAPPING")];
        let (module, name) =
            if self.options.fix_imports { map_compat_name(vm, tables, module, name)? } else { (module, name) };
        let encode = |role: &str, text: Value| {
            let encoding = if self.is_protocol_at_least(3) { "utf-8" } else { "ascii" };
            gantry_runtime::types::codecs::encode(vm, vm.str(text)?, encoding, "strict").map_err(|raised| {
                replace_error::<PicklingError>(vm, raised, |_| {
                    let protocol = self.options.protocol;
                    Ok(format!("can't pickle {role} identifier {} using pickle protocol {protocol}", vm.repr(text)?))
                })
            })
        };
        let lines = [encode("module", module)?.as_slice(), encode("global", name)?.as_slice()].join(&b'\n');
        self.output.write_line_instruction(GLOBAL, &lines);
        Ok(())
    }
}
