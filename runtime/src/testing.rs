//! The unit tests' harness. `Vm::start` runs once in a process, so the tests take turns on one VM thread.

use crate::Hooks;
use crate::prelude::*;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};

/// A test, and the channel that receives its panic message, or `None` if it passes.
type Job = (fn(&Vm), Sender<Option<String>>);

/// The hooks of a runtime that has no interpreter, and so no frames or modules.
static HOOKS: Hooks = Hooks {
    trace_frames: |_, _| {},
    for_each_dead_temporary: |_, _| {},
    materialize_frames: |_| {},
    find_redundant_stack_end: |_| None,
    get_globals: |_| None,
    get_implicit_super: |_| panic!("unit tests have no Python frames"),
    is_coroutine: |_| false,
    import: |_, module| panic!("unit tests cannot import {module}"),
    get_loaded_module: |_| None,
    report_uncaught: |_, exception, _| panic!("uncaught exception: {:?}", exception.as_value()),
    report_unraisable: |_, exception, _, _| panic!("unraisable exception: {:?}", exception.as_value()),
    warn: |_, _, message, _| panic!("unexpected warning: {message}"),
    warn_unclosed: |_, _, _| Ok(()),
    call_audit_hook: |vm, hook, args| vm.call(hook, args),
    poll: |_| Ok(()),
};

static JOBS: LazyLock<Sender<Job>> = LazyLock::new(start_vm_thread);

thread_local!(static PANIC_MESSAGE: Cell<String> = const { Cell::new(String::new()) });

fn start_vm_thread() -> Sender<Job> {
    // The VM thread's output is captured for the test that started it, so each message is passed back instead.
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANIC_MESSAGE.set(info.to_string());
        default_hook(info);
    }));
    let (sender, receiver) = mpsc::channel::<Job>();
    std::thread::spawn(move || {
        crate::types::text::hash::initialize_key(Some(1));
        Vm::start(&HOOKS, |vm| {
            for (test, result_sender) in receiver {
                let result = panic::catch_unwind(AssertUnwindSafe(|| test(vm)));
                _ = result_sender.send(result.is_err().then(|| PANIC_MESSAGE.take()));
            }
        })
    });
    sender
}

/// Runs `test` on the VM thread, and panics if it does. All tests share one heap.
pub fn run_on_vm(test: fn(&Vm)) {
    let (result_sender, result_receiver) = mpsc::channel();
    JOBS.send((test, result_sender)).expect("the VM thread has exited");
    if let Some(message) = result_receiver.recv().expect("the VM thread has exited") {
        panic!("the VM thread {message}");
    }
}

/// Returns `type("Sample", bases, namespace)`.
pub fn create_class(vm: &Vm, bases: &[Value], namespace: &[(&str, Value)]) -> Value {
    let dict = Dict::new();
    namespace.iter().for_each(|&(name, value)| dict.set_name(Name::new(name), value));
    let args = [Str::new("Sample").as_value(), Tuple::new(bases).as_value(), dict.as_value()];
    vm.call(Class::class().as_value(), &args).unwrap()
}

/// Returns an instance of a new class whose attributes are `namespace`.
pub fn create_instance(vm: &Vm, namespace: &[(&str, Value)]) -> Value {
    vm.call(create_class(vm, &[], namespace), &[]).unwrap()
}

pub fn get_address(object: Value) -> usize {
    object.header().expect("`object` is a heap object").address()
}

#[test]
#[should_panic(expected = "failure on the VM thread")]
fn panic_is_passed_back_to_the_test() {
    run_on_vm(|_| panic!("failure on the VM thread"));
}
