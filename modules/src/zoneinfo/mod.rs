//! `_zoneinfo`: IANA time zones. The `zoneinfo` package locates and reads the TZif files.

mod cache;
mod posix_rule;
mod timeline;

use crate::datetime::calendar::{MICROS_PER_SECOND, TimeOfDay};
use crate::datetime::date::Date;
use crate::datetime::timedelta::TimeDelta;
use crate::datetime::timezone::{TzInfo, check_fromutc_argument};
use crate::os::{self, NativeSize, collect_list, convert_argument, convert_items};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use posix_rule::PosixRule;
use timeline::{LocalTimeType, Timeline, ZoneData};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_zoneinfo",
    doc: "The native implementation of zoneinfo.ZoneInfo.",
    functions: &[],
    classes: &[ZoneInfo::class],
    init: |vm, _| {
        // Without the native datetime classes, `zoneinfo` must fall back to its Python implementation.
        vm.import("_datetime")?;
        PATH_MODULE.set(Some(vm.import("zoneinfo._tzpath")?));
        READER_MODULE.set(Some(vm.import("zoneinfo._common")?));
        Ok(())
    },
};

/// The modules of the `zoneinfo` package that imported this module. They may since have left `sys.modules`.
static PATH_MODULE: Root<Value> = Root::new();
static READER_MODULE: Root<Value> = Root::new();

fn call_helper(vm: &Vm, module: &Root<Value>, name: Name, argument: Value) -> PyResult {
    vm.call_method(module.get().into_value(), name, &[argument])
}

fn parse_final_rule(vm: &Vm, text: Value) -> PyResult<Option<PosixRule>> {
    let Some(bytes) = convert_argument::<OrNone<Gc<Bytes>>>(vm, text)?.0.filter(|bytes| !bytes.is_empty()) else {
        return Ok(None);
    };
    match PosixRule::parse(bytes.as_slice()) {
        Ok(rule) => Ok(Some(rule)),
        Err(problem) => Err(vm.value_error(format!("{problem} {}", vm.repr(text)?))),
    }
}

fn read_zone_data(vm: &Vm, file: Value) -> PyResult<ZoneData> {
    let fields = vm.to_tuple(call_helper(vm, &READER_MODULE, name!("load_data"), file)?)?;
    let &[indices, instants, offsets, dst_flags, abbreviations, final_rule] = fields.as_slice() else {
        return Err(vm.value_error("load_data() must return a tuple of 6 items"));
    };
    let (offsets, dst_flags) = (convert_items::<i32>(vm, offsets)?, convert_items::<bool>(vm, dst_flags)?);
    let mut types = Vec::new();
    for ((offset, is_dst), abbreviation) in offsets.into_iter().zip(dst_flags).zip(vm.to_tuple(abbreviations)?.iter()) {
        let abbreviation = convert_argument::<Gc<Str>>(vm, abbreviation)?.to_string();
        types.push((LocalTimeType { utc_offset: offset.into(), dst_offset: 0, abbreviation }, is_dst));
    }
    let indices: Vec<_> = convert_items::<u32>(vm, indices)?.into_iter().map(|index| index as usize).collect();
    if let Some(index) = indices.iter().find(|&&index| index >= types.len()) {
        return Err(vm.value_error(format!("Invalid transition index found while reading: {index}")));
    }
    let transitions = convert_items::<i64>(vm, instants)?.into_iter().zip(indices).collect();
    Ok(ZoneData { transitions, types, final_rule: parse_final_rule(vm, final_rule)? })
}

// SAFETY: no field holds a reference.
unsafe impl Trace for Timeline {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.report_external_bytes(self.get_native_size());
    }
}

/// A time zone of the IANA database.
#[py_class(module = "zoneinfo", base = TzInfo, subclassable, weakrefable, builtin_methods)]
pub struct ZoneInfo {
    header: Header,
    key: Value,
    /// The `repr` of the argument of `from_file`, or `None` if the zone was loaded by key.
    file_repr: Option<Gc<Str>>,
    is_cached: bool,
    timeline: Timeline,
    /// The results of `utcoffset`, `dst` and `tzname`, for each of the timeline's types.
    utc_offsets: Gc<Tuple>,
    dst_offsets: Gc<Tuple>,
    abbreviations: Gc<Tuple>,
}

fn get_wall_seconds(datetime: &Date) -> i64 {
    datetime.to_wall_time().div_euclid(MICROS_PER_SECOND)
}

impl ZoneInfo {
    fn load_file(
        vm: &Vm,
        class: Gc<Class>,
        file: Value,
        key: Value,
        file_repr: Option<Gc<Str>>,
        is_cached: bool,
    ) -> PyResult<Gc<Self>> {
        let timeline = Timeline::new(read_zone_data(vm, file)?);
        let timeline = timeline.ok_or_else(|| vm.value_error("No time zone information found."))?;
        let create_table =
            |convert: fn(&LocalTimeType) -> Value| collect_list(timeline.types.iter().map(convert)).to_tuple();
        let utc_offsets = create_table(|time_type| TimeDelta::new(time_type.utc_offset * MICROS_PER_SECOND).as_value());
        let dst_offsets = create_table(|time_type| TimeDelta::new(time_type.dst_offset * MICROS_PER_SECOND).as_value());
        let abbreviations = create_table(|time_type| time_type.abbreviation.as_str().into_value());
        gc::record_external_allocation(timeline.get_native_size());
        let header = Header::new();
        Ok(ZoneInfo { header, key, file_repr, is_cached, timeline, utc_offsets, dst_offsets, abbreviations }
            .alloc_as(class))
    }

    fn load_key(vm: &Vm, class: Gc<Class>, key: Value, is_cached: bool) -> PyResult<Gc<Self>> {
        let file = match call_helper(vm, &PATH_MODULE, name!("find_tzfile"), key)?.to_option() {
            Some(path) => vm.call_method(vm.import("_io")?, name!("open"), &[path, "rb".into_value()])?,
            None => call_helper(vm, &READER_MODULE, name!("load_tzdata"), key)?,
        };
        let close_file = || vm.call_method(file, name!("close"), &[]);
        match ZoneInfo::load_file(vm, class, file, key, None, is_cached) {
            Ok(zone) => close_file().and(Ok(zone)),
            Err(raised) => {
                vm.with_saved_exception(|| _ = close_file().map_err(|raised| vm.catch(raised)));
                Err(raised)
            }
        }
    }

    /// Returns the item of `table` for the type at `datetime`. Without a datetime, only a constant zone has a type.
    #[inline]
    fn look_up_type(&self, vm: &Vm, table: Gc<Tuple>, datetime: Value) -> PyResult {
        let index = match datetime.downcast::<Date>().filter(|datetime| datetime.has_time) {
            Some(datetime) => {
                let (year, fold) = (datetime.civil_date.year, datetime.time_of_day.fold);
                Some(self.timeline.find_by_wall_time(get_wall_seconds(&datetime), year, fold))
            }
            None if datetime.is_none() => self.timeline.constant_index,
            None => return Err(vm.type_error(format!("dt must be a datetime or None, not {}", datetime.type_name()))),
        };
        Ok(index.and_then(|index| table.get(index)).into_value())
    }
}

#[py_methods]
impl ZoneInfo {
    #[py(signature = (key))]
    fn __new__(class: Gc<Class>, vm: &Vm, key: Value) -> PyResult {
        cache::find_or_load(vm, class, key)
    }

    /// Create a separate cache for the subclass.
    #[py(classmethod)]
    fn __init_subclass__(class: Gc<Class>, vm: &Vm, _arguments: Args) -> PyResult<()> {
        vm.set_attr(class.as_value(), name!("_weak_cache"), cache::create_weak_cache(vm)?)
    }

    /// Load the zone `key`, bypassing the cache.
    #[py(classmethod, signature = (key))]
    fn no_cache(class: Gc<Class>, vm: &Vm, key: Value) -> PyResult<Gc<Self>> {
        ZoneInfo::load_key(vm, class, key, false)
    }

    /// Load a zone from `file_obj`, a binary file in the TZif format.
    #[py(classmethod, signature = (file_obj, /, key = Value::NONE))]
    fn from_file(class: Gc<Class>, vm: &Vm, file: Value, key: Value) -> PyResult<Gc<Self>> {
        ZoneInfo::load_file(vm, class, file, key, Some(vm.repr(file)?), false)
    }

    /// Remove the zones in `only_keys`, or all zones, from the cache.
    #[py(classmethod, signature = (*, only_keys))]
    fn clear_cache(class: Gc<Class>, vm: &Vm, keys: OrNone<Value>) -> PyResult<()> {
        cache::remove_keys(vm, class, keys.0)
    }

    /// Recreate a pickled zone.
    #[py(classmethod)]
    fn _unpickle(class: Gc<Class>, vm: &Vm, key: Value, from_cache: bool) -> PyResult {
        if from_cache { vm.call(class.as_value(), &[key]) } else { Ok(Self::no_cache(class, vm, key)?.as_value()) }
    }

    /// Return the arguments for pickling, which refer to the zone by its key.
    fn __reduce__(&self, vm: &Vm) -> PyResult<(Value, (Value, i32))> {
        if self.file_repr.is_some() {
            let class = vm.get_attr(vm.import("pickle")?, name!("PicklingError"))?;
            return Err(os::raise_instance(
                vm,
                class,
                &["Cannot pickle a ZoneInfo file from a file stream.".into_value()],
            ));
        }
        Ok((vm.get_attr(self.as_value(), name!("_unpickle"))?, (self.key, self.is_cached.into())))
    }

    /// The zone's name in the database, or None.
    #[py(member)]
    fn key(&self) -> Value {
        self.key
    }

    /// Return the offset east of UTC at the datetime `dt`.
    pub fn utcoffset(&self, vm: &Vm, dt: Value) -> PyResult {
        self.look_up_type(vm, self.utc_offsets, dt)
    }

    /// Return the daylight saving part of the UTC offset at the datetime `dt`.
    fn dst(&self, vm: &Vm, dt: Value) -> PyResult {
        self.look_up_type(vm, self.dst_offsets, dt)
    }

    /// Return the zone's abbreviation at the datetime `dt`.
    fn tzname(&self, vm: &Vm, dt: Value) -> PyResult {
        self.look_up_type(vm, self.abbreviations, dt)
    }

    /// Convert a datetime whose fields are in UTC to local time.
    fn fromutc(&self, vm: &Vm, object: Value) -> PyResult {
        let datetime = check_fromutc_argument(vm, self.as_value(), object)?;
        let (index, fold) = self.timeline.find_by_instant(get_wall_seconds(&datetime), datetime.civil_date.year);
        if object.class().is_builtin() {
            let micros = self.timeline.types[index].utc_offset * MICROS_PER_SECOND;
            let (date, time_of_day) = datetime.get_shifted_fields(vm, micros.into())?;
            return Ok(Date::new(object.class(), date, TimeOfDay { fold, ..time_of_day }, datetime.zone).as_value());
        }
        let local_time = vm.apply_binary_op(BinaryOp::Add, object, self.utc_offsets.get(index).into_value())?;
        if !fold {
            return Ok(local_time);
        }
        let (replace, names) = (vm.get_attr(local_time, name!("replace"))?, Tuple::new(&[name!("fold").as_value()]));
        vm.call_args(replace, Args::new(&[Value::int(1)], Some(names)))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let class_name = self.as_value().class().get_display_name();
        Ok(match self.file_repr.filter(|_| self.key.is_none()) {
            Some(file_repr) => format!("{class_name}.from_file({file_repr})"),
            None => format!("{class_name}(key={})", vm.repr(self.key)?),
        })
    }

    fn __str__(&self, vm: &Vm) -> PyResult {
        self.key.to_option().map_or_else(|| Ok(self.__repr__(vm)?.into_value()), Ok)
    }
}
