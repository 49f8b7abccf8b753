//! The caches that make `ZoneInfo(key)` return the same object for as long as one is in use.

use super::ZoneInfo;
use gantry_runtime::prelude::*;

/// The number of recently requested zones that are kept alive.
const RECENT_ZONE_COUNT: usize = 8;

pub fn create_weak_cache(vm: &Vm) -> PyResult {
    vm.call_method(vm.import("weakref")?, name!("WeakValueDictionary"), &[])
}

fn get_weak_cache(vm: &Vm, class: Gc<Class>) -> PyResult {
    static BASE_CLASS_CACHE: Root<Value> = Root::new();
    match class.is::<ZoneInfo>() {
        true => BASE_CLASS_CACHE.get_or_try_init(|| create_weak_cache(vm)),
        false => vm.get_attr(class.as_value(), name!("_weak_cache")),
    }
}

/// Returns the most recently requested zones by key, oldest first. A subclass has none.
fn get_recent_zones(class: Gc<Class>) -> Option<Gc<Dict>> {
    static RECENT_ZONES: Root<Gc<Dict>> = Root::new();
    class.is::<ZoneInfo>().then(|| RECENT_ZONES.get_or_init(Dict::new))
}

fn find_or_load_weakly(vm: &Vm, class: Gc<Class>, key: Value) -> PyResult {
    let cache = get_weak_cache(vm, class)?;
    let mut zone = vm.call_method(cache, name!("get"), &[key, Value::NONE])?;
    if zone.is_none() {
        zone =
            vm.call_method(cache, name!("setdefault"), &[key, ZoneInfo::load_key(vm, class, key, true)?.as_value()])?;
    }
    if !zone.has_class(class) {
        let (type_name, class_name, key) = (zone.type_name(), class.name(), vm.repr(key)?);
        let message = format!("Unexpected instance of {type_name} in {class_name} weak cache for key {key}");
        return Err(vm.error::<exc::RuntimeError>(message));
    }
    Ok(zone)
}

/// Returns the instance of `class` for `key`, loading it if it is not cached.
pub fn find_or_load(vm: &Vm, class: Gc<Class>, key: Value) -> PyResult {
    let Some(recent_zones) = get_recent_zones(class) else { return find_or_load_weakly(vm, class, key) };
    let zone = recent_zones.remove(vm, key)?.map_or_else(|| find_or_load_weakly(vm, class, key), Ok)?;
    recent_zones.set(vm, key, zone)?;
    if let Some((position, ..)) = recent_zones.find_next_entry(0).filter(|_| recent_zones.len() > RECENT_ZONE_COUNT) {
        recent_zones.remove_at(position);
    }
    Ok(zone)
}

/// Removes `keys`, or all keys, from the caches of `class`.
pub fn remove_keys(vm: &Vm, class: Gc<Class>, keys: Option<Value>) -> PyResult<()> {
    let (weak_cache, recent_zones) = (get_weak_cache(vm, class)?, get_recent_zones(class));
    let Some(keys) = keys else {
        recent_zones.inspect(|zones| zones.clear());
        return vm.call_method(weak_cache, name!("clear"), &[]).map(drop);
    };
    vm.for_each(keys, |key| {
        recent_zones.map(|zones| zones.remove(vm, key)).transpose()?;
        vm.call_method(weak_cache, name!("pop"), &[key, Value::NONE]).map(drop)
    })
}
