//! Buffer exports, which link memoryviews to the object that owns their memory.
//!
//! Every unreleased view references a `BufferExport`, which a resizable exporter references only weakly. So the
//! exporter is resizable again once all views are either released or unreachable, and a view needs no destructor.

use crate::gc;
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::memoryview::MemoryView;
use crate::{ByteArrayStore, Survivors, SweepWeak};

#[py_class(name = "managedbuffer")]
pub struct BufferExport {
    header: Header,
    pub exporter: Value,
    /// Keeps the memory valid for a view that only native code references, which does not prevent a resize.
    _store: Option<Gc<ByteArrayStore>>,
    /// The number of unreleased views, including those that have become unreachable.
    view_count: Cell<usize>,
    /// The view that the exporter's `__buffer__` returned, and a private copy that keeps its memory exported.
    exported_views: Field<Option<(Gc<MemoryView>, Gc<MemoryView>)>>,
    /// Called without arguments when the last view is released or collected.
    release_callback: Field<Option<Value>>,
}

impl BufferExport {
    fn create_payload(exporter: Value) -> BufferExport {
        BufferExport {
            header: Header::new(),
            exporter,
            _store: None,
            view_count: Cell::new(0),
            exported_views: Field::default(),
            release_callback: Field::default(),
        }
    }

    pub fn new(exporter: Value) -> Gc<BufferExport> {
        BufferExport::create_payload(exporter).alloc()
    }

    pub fn with_release_callback(exporter: Value, callback: Value) -> Gc<BufferExport> {
        let export =
            BufferExport { release_callback: Field::new(Some(callback)), ..BufferExport::create_payload(exporter) }
                .alloc();
        gc::register_finalizer(export.as_value());
        export
    }

    /// Creates an export that also keeps `store` alive, since the exporter may replace it.
    pub fn with_store(exporter: Value, store: Option<Gc<ByteArrayStore>>) -> Gc<BufferExport> {
        BufferExport { _store: store, ..BufferExport::create_payload(exporter) }.alloc()
    }

    /// Creates the export for `exported_view`, which the `__buffer__` method of `exporter` returned.
    pub fn from_exported_view(exporter: Value, exported_view: Gc<MemoryView>) -> Gc<BufferExport> {
        let export = BufferExport::new(exporter);
        export.exported_views.set(export, Some((exported_view, exported_view.clone_view())));
        if export.find_release_hook().is_some() {
            gc::register_finalizer(export.as_value());
        }
        export
    }

    fn find_release_hook(&self) -> Option<Value> {
        let hook = self.exporter.class().lookup(name!("__release_buffer__"));
        hook.filter(|&hook| NativeFunction::get_def(hook).is_none())
    }

    #[inline(always)]
    pub fn add_view(&self) -> Gc<BufferExport> {
        self.view_count.set(self.view_count.get() + 1);
        self.as_gc()
    }

    pub fn remove_view(&self, vm: &Vm) {
        self.view_count.set(self.view_count.get() - 1);
        if self.view_count.get() == 0 {
            self.__del__(vm);
        }
    }
}

#[py_methods]
impl BufferExport {
    fn __del__(&self, vm: &Vm) {
        if let Some(callback) = self.release_callback.take() {
            vm.with_saved_exception(|| {
                if let Err(raised) = vm.call(callback, &[]) {
                    (vm.hooks().report_unraisable)(vm, vm.catch(raised), None, self.exporter);
                }
            });
        }
        let Some((exported_view, copy)) = self.exported_views.take() else { return };
        copy.detach(vm);
        if self.exporter.class().lookup(name!("__buffer__")).and_then(NativeFunction::get_def).is_some() {
            exported_view.set_restricted();
        }
        if let Some(hook) = self.find_release_hook() {
            vm.with_saved_exception(|| {
                if let Err(raised) = vm.call_descriptor(hook, self.exporter, [exported_view.as_value()][..].into()) {
                    let message = format!("Exception ignored in __release_buffer__ of {}", self.exporter.type_name());
                    (vm.hooks().report_unraisable)(vm, vm.catch(raised), Some(&message), Value::NONE);
                }
            });
        }
        if exported_view.exporter() == Some(self.exporter) {
            exported_view.detach(vm);
        }
    }
}

/// An exporter's weak reference to its `BufferExport`.
#[heap_object(weak, custom_trace)]
pub struct WeakBufferExport {
    header: Header,
    export: Field<Option<Gc<BufferExport>>>,
}

// SAFETY: `export` is weak, and `sweep_weak` clears it.
unsafe impl Trace for WeakBufferExport {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.defer_weak(self);
    }
}

impl SweepWeak for WeakBufferExport {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        if self.export.get().is_some_and(|export| !survivors.contains(export.as_value())) {
            self.export.take();
        }
    }
}

impl WeakBufferExport {
    pub fn new() -> Gc<Self> {
        WeakBufferExport { header: Header::new(), export: Field::default() }.alloc()
    }

    fn get_active_export(&self) -> Option<Gc<BufferExport>> {
        self.export.get().filter(|export| export.view_count.get() > 0)
    }

    /// Returns the active export, or creates one. An export without views is replaced, since a minor collection can
    /// determine reachability only for young objects.
    pub fn get_or_create_export(&self, exporter: Value, store: Option<Gc<ByteArrayStore>>) -> Gc<BufferExport> {
        self.get_active_export().unwrap_or_else(|| {
            let export = BufferExport::with_store(exporter, store);
            self.export.set(self, Some(export));
            export
        })
    }

    /// Returns whether an unreleased view is still reachable. Runs no Python code.
    pub fn has_live_views(&self, vm: &Vm) -> bool {
        let Some(export) = self.get_active_export() else { return false };
        let is_live = gc::is_reachable(vm, export.as_value());
        self.export.set(self, is_live.then_some(export));
        is_live
    }
}
