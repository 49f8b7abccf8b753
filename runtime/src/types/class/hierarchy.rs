//! Metaclasses, the method resolution order, and changing a class's bases.

use super::layout::find_best_base;
use crate::native::NativeFunction;
use crate::prelude::*;
use rustc_hash::FxHashSet;

/// Returns the class, among `metaclass` and the metaclasses of `bases`, that is a subclass of all the others.
pub fn find_most_derived_metaclass(vm: &Vm, metaclass: Gc<Class>, bases: Gc<Tuple>) -> PyResult<Gc<Class>> {
    bases.iter().map(Value::class).try_fold(metaclass, |most_derived, other| match () {
        () if most_derived.is_subclass_of(other) => Ok(most_derived),
        () if other.is_subclass_of(most_derived) => Ok(other),
        () => Err(vm.type_error(
            "metaclass conflict: the metaclass of a derived class must be a (non-strict) subclass of the metaclasses \
             of all its bases",
        )),
    })
}

/// Computes the C3 linearization of `class` from `bases`.
pub(super) fn compute_c3_linearization(vm: &Vm, class: Gc<Class>, bases: Gc<Tuple>) -> PyResult<Gc<Tuple>> {
    // The bases keep these slices alive.
    let mut linearizations = Vec::new();
    for (index, base) in bases.iter().filter_map(Value::downcast::<Class>).enumerate() {
        if base.mro_tuple().is_empty() {
            return Err(vm.type_error(format!("Cannot extend an incomplete type '{}'", base.get_display_name())));
        }
        if bases.as_slice()[index + 1..].contains(&base.as_value()) {
            return Err(vm.type_error(format!("duplicate base class {}", base.name())));
        }
        linearizations.push(base.mro_tuple().as_slice());
    }
    if let [base_mro] = *linearizations {
        return Ok(Tuple::new(&ValueVec::with_first(class.as_value(), base_mro)));
    }
    linearizations.push(bases.as_slice());
    let mut merged = ValueVec::with_first(class.as_value(), &[]);
    loop {
        linearizations.retain(|linearization| !linearization.is_empty());
        let is_in_no_tail =
            |head: &Value| linearizations.iter().all(|linearization| !linearization[1..].contains(head));
        let Some(next) = linearizations.iter().map(|linearization| linearization[0]).find(is_in_no_tail) else { break };
        merged.push(next);
        linearizations
            .iter_mut()
            .for_each(|linearization| *linearization = linearization.strip_prefix(&[next]).unwrap_or(linearization));
    }
    if linearizations.is_empty() {
        return Ok(Tuple::new(&merged));
    }
    let is_first_occurrence =
        |index: usize| linearizations[..index].iter().all(|earlier| earlier[0] != linearizations[index][0]);
    let heads = (0..linearizations.len())
        .filter(|&index| is_first_occurrence(index))
        .filter_map(|index| linearizations[index][0].downcast::<Class>());
    let names = heads.map(|head| head.name().to_string()).collect::<Vec<_>>().join(", ");
    Err(vm.type_error(format!("Cannot create a consistent method resolution order (MRO) for bases {names}")))
}

impl Class {
    pub(super) fn has_custom_mro(&self) -> bool {
        !NativeFunction::is_method_of::<Class>(self.as_value().class().lookup(name!("mro")))
    }

    /// Computes and sets the MRO. Returns false if the metaclass's `mro` method set it itself, by assigning
    /// `__bases__`.
    pub(super) fn update_mro(&self, vm: &Vm) -> PyResult<bool> {
        let old_mro = self.mro_tuple();
        let mro = if self.has_custom_mro() {
            self.call_custom_mro(vm)?
        } else {
            compute_c3_linearization(vm, self.as_gc(), self.bases())?
        };
        let is_current = old_mro == self.mro_tuple();
        if is_current {
            self.set_mro(mro);
        }
        Ok(is_current)
    }

    fn call_custom_mro(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        let mro = vm.call_special(self.as_value(), name!("mro"), &[])?.ok_or_else(|| vm.attribute_error("mro"))?;
        let mro = vm.to_tuple(mro)?;
        if mro.is_empty() {
            return Err(vm.type_error("type MRO must not be empty"));
        }
        for entry in mro.iter() {
            let error_detail = match entry.downcast::<Class>() {
                None => format!("a non-class ('{}')", entry.type_name()),
                Some(class) if self.extends_layout_of(class.find_solid_base()) => continue,
                Some(class) => format!("base with unsuitable layout ('{}')", class.get_display_name()),
            };
            return Err(vm.type_error(format!("mro() returned {error_detail}")));
        }
        Ok(mro)
    }

    /// Updates the MROs of the class and its descendants, and appends each class, its old MRO and its new MRO to
    /// `changes`. If `stale_classes` is set, each class in it is updated once, after all its bases.
    // UNTRACED: the stale classes are compared by address, and never dereferenced.
    fn update_mros(
        &self,
        vm: &Vm,
        changes: &mut ValueVec,
        stale_classes: &mut Option<FxHashSet<Value>>,
    ) -> PyResult<()> {
        if let Some(stale_classes) = stale_classes
            && (self.bases().iter().any(|base| stale_classes.contains(&base))
                || !stale_classes.remove(&self.as_value()))
        {
            return Ok(());
        }
        let old_mro = self.mro_tuple();
        if !self.update_mro(vm)? {
            return Ok(());
        }
        changes.extend([self.as_value(), old_mro.as_value(), self.mro_tuple().as_value()]);
        vm.with_recursion_guard(" while updating subclasses", || {
            self.list_subclasses()
                .iter()
                .filter_map(|subclass| subclass.downcast::<Class>())
                .try_for_each(|subclass| subclass.update_mros(vm, changes, stale_classes))
        })
    }

    /// Returns this class and its descendants, or `None` if any has a custom `mro` method, which can observe the order
    /// of the updates and mutate the hierarchy during them.
    // UNTRACED: the stale classes are compared by address, and never dereferenced.
    fn collect_stale_classes(&self) -> Option<FxHashSet<Value>> {
        let (mut stale_classes, mut has_custom_mro) = (FxHashSet::default(), false);
        self.visit_hierarchy(|class| {
            has_custom_mro |= class.has_custom_mro();
            stale_classes.insert(class.as_value());
        });
        (!has_custom_mro).then_some(stale_classes)
    }

    pub(super) fn replace_bases(&self, vm: &Vm, value: Value) -> PyResult<()> {
        let bases = self.check_bases(vm, value)?;
        let (old_base, old_bases, base) = (self.base(), self.bases(), find_best_base(vm, bases)?);
        old_base.unwrap_or(Object::class()).check_layout_compatible(vm, base, "__bases__")?;
        self.set_bases(Some(base), bases);
        let mut changes = ValueVec::new();
        self.update_mros(vm, &mut changes, &mut self.collect_stale_classes()).inspect_err(|_| {
            for change in changes.rchunks(3) {
                if let (Some(class), Some(old_mro)) = (change[0].downcast::<Class>(), change[1].downcast())
                    && class.mro_tuple().as_value() == change[2]
                {
                    class.set_mro(old_mro);
                }
            }
            if self.bases() == bases {
                self.set_bases(old_base, old_bases);
            }
        })
    }

    fn check_bases(&self, vm: &Vm, value: Value) -> PyResult<Gc<Tuple>> {
        let name = self.get_display_name();
        let raise_wrong_type =
            || vm.type_error(format!("can only assign tuple to {name}.__bases__, not {}", value.type_name()));
        let bases = value.downcast::<Tuple>().ok_or_else(raise_wrong_type)?;
        if bases.is_empty() {
            return Err(vm.type_error(format!("can only assign non-empty tuple to {name}.__bases__, not ()")));
        }
        for base in bases.iter() {
            let raise_wrong_type =
                || vm.type_error(format!("{name}.__bases__ must be tuple of classes, not '{}'", base.type_name()));
            let base = base.downcast::<Class>().ok_or_else(raise_wrong_type)?;
            if base.is_subclass_of(self.as_gc()) || base.has_transitive_base(self.as_gc()) {
                return Err(vm.type_error("a __bases__ item causes an inheritance cycle"));
            }
        }
        Ok(bases)
    }

    /// Returns whether `ancestor` is reachable through `__bases__`. The MRO is not used, since a custom or incomplete
    /// one may omit ancestors.
    fn has_transitive_base(&self, ancestor: Gc<Class>) -> bool {
        let (mut visited, mut worklist) = (FxHashSet::default(), vec![self.as_value()]);
        while let Some(class) = worklist.pop().and_then(Value::downcast::<Class>) {
            worklist.extend(class.bases().iter().filter(|&base| visited.insert(base)));
        }
        visited.contains(&ancestor.as_value())
    }
}
