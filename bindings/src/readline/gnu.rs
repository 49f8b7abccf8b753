//! The system's GNU Readline, which is loaded at run time so that the executable does not depend on it.
//!
//! Invariant: the library is called, and its variables are accessed, only with the GIL held. So its callbacks have it.

use super::{Editor, history, hooks};
use gantry_modules::os::syscalls::{self, copy_c_string};
use gantry_modules::os::{Errno, Fd, OsResult, SyscallStatus};
use gantry_modules::signal;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_int};
use std::io::IsTerminal;
use std::ptr::null_mut;
use std::sync::atomic::Ordering;

const LIBRARY_NAMES: [&str; 2] = ["libreadline.so.8", "libreadline.so.7"];
const TAB: c_int = 9;
const ESCAPE: c_int = 27;

type Command = unsafe extern "C" fn(c_int, c_int) -> c_int;
type Keymap = *mut u8;
type WordCompleter = unsafe extern "C" fn(*const c_char, c_int, c_int) -> *mut *mut c_char;
type Generator = extern "C" fn(*const c_char, c_int) -> *mut c_char;

/// Declares the library's symbols. A variable has the type `&Cell<T>`, since the library also writes it.
macro_rules! define_library {
    ($($name:ident: $symbol_type:ty,)*) => {
        pub struct Library {
            $($name: $symbol_type,)*
        }

        impl Library {
            fn open(name: &str) -> Option<Library> {
                // SAFETY: the library has no initializers with preconditions, each symbol has the type that its header
                // declares, and the library is never unloaded.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(libloading::Library::new(name).ok()?);
                    Some(Library { $($name: *library.get::<$symbol_type>(stringify!($name)).ok()?,)* })
                }
            }
        }
    };
}

define_library! {
    add_history: unsafe extern "C" fn(*const c_char),
    history_is_stifled: extern "C" fn() -> c_int,
    rl_bind_key: unsafe extern "C" fn(c_int, Command) -> c_int,
    rl_bind_key_in_map: unsafe extern "C" fn(c_int, Command, Keymap) -> c_int,
    rl_callback_handler_install: unsafe extern "C" fn(*const c_char, unsafe extern "C" fn(*mut c_char)),
    rl_callback_handler_remove: extern "C" fn(),
    rl_callback_read_char: unsafe extern "C" fn(),
    rl_callback_sigcleanup: extern "C" fn(),
    rl_cleanup_after_signal: extern "C" fn(),
    rl_clear_history: extern "C" fn(),
    rl_complete: Command,
    rl_completion_matches: unsafe extern "C" fn(*const c_char, Generator) -> *mut *mut c_char,
    rl_free_line_state: extern "C" fn(),
    rl_getc: unsafe extern "C" fn(*mut libc::FILE) -> c_int,
    rl_initialize: extern "C" fn() -> c_int,
    rl_insert: Command,
    rl_insert_text: unsafe extern "C" fn(*const c_char) -> c_int,
    rl_parse_and_bind: unsafe extern "C" fn(*mut c_char) -> c_int,
    rl_read_init_file: unsafe extern "C" fn(*const c_char) -> c_int,
    rl_redisplay: extern "C" fn(),
    rl_reset_screen_size: extern "C" fn(),
    rl_variable_bind: unsafe extern "C" fn(*const c_char, *const c_char) -> c_int,
    using_history: extern "C" fn(),
    emacs_meta_keymap: Keymap,
    history_max_entries: &'static Cell<c_int>,
    rl_attempted_completion_function: &'static Cell<Option<WordCompleter>>,
    rl_attempted_completion_over: &'static Cell<c_int>,
    rl_catch_signals: &'static Cell<c_int>,
    rl_catch_sigwinch: &'static Cell<c_int>,
    rl_change_environment: &'static Cell<c_int>,
    rl_completer_word_break_characters: &'static Cell<*const c_char>,
    rl_completion_append_character: &'static Cell<c_int>,
    rl_completion_display_matches_hook: &'static Cell<Option<unsafe extern "C" fn(*mut *mut c_char, c_int, c_int)>>,
    rl_completion_type: &'static Cell<c_int>,
    rl_getc_function: &'static Cell<Option<unsafe extern "C" fn(*mut libc::FILE) -> c_int>>,
    rl_library_version: &'static Cell<*const c_char>,
    rl_line_buffer: &'static Cell<*const c_char>,
    rl_pre_input_hook: &'static Cell<Option<extern "C" fn() -> c_int>>,
    rl_readline_name: &'static Cell<*const c_char>,
    rl_readline_version: &'static Cell<c_int>,
    rl_startup_hook: &'static Cell<Option<extern "C" fn() -> c_int>>,
}

// SAFETY: a `Library` holds only the addresses of C symbols, none of which is thread-local.
static LIBRARY: Global<Cell<Option<&Library>>> = unsafe { Global::new_unchecked(Cell::new(None)) };
/// Set when the user finishes a line: to the line, or to `None` at the end of input.
static ACCEPTED_LINE: Global<Cell<Option<Option<Vec<u8>>>>> = Global::new(Cell::new(None));
/// The completions that the library has yet to fetch.
static COMPLETIONS: Global<RefCell<VecDeque<CString>>> = Global::new(RefCell::new(VecDeque::new()));
/// The string that `rl_completer_word_break_characters` points at.
static DELIMITERS: Global<RefCell<Option<CString>>> = Global::new(RefCell::new(None));

fn get_library() -> &'static Library {
    LIBRARY.get().expect("callbacks are installed after the library is loaded")
}

/// Waits without the GIL until standard input is readable. Returns false if a signal ends the wait, or if
/// `yields_to_poll` and a safepoint poll has been requested.
fn wait_for_input(vm: &Vm, yields_to_poll: bool) -> bool {
    let stack_limit = &vm.stack_limit;
    poll(&mut [PollFd::new(&Fd(libc::STDIN_FILENO), PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        || vm.wait_without_gil(|| {
            // Signals are blocked from the check until the wait starts, or one that arrives in between would not end
            // it.
            let mask = signal::replace_mask(&signal::create_full_set());
            let must_poll = yields_to_poll && stack_limit.load(Ordering::SeqCst) == Vm::POLL_REQUESTED;
            let mut descriptors = [libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 }];
            // SAFETY: `descriptors` has one item, and a null timeout means none.
            let mut wait = || unsafe { libc::ppoll(descriptors.as_mut_ptr(), 1, std::ptr::null(), &mask) };
            let is_readable = !must_poll && wait().to_os_result() != Err(Errno(libc::EINTR));
            signal::replace_mask(&mask);
            is_readable
        })
}

impl Library {
    /// Loads and initializes the library. Returns `None` if the system does not have it.
    pub fn load() -> Option<&'static Library> {
        let library: &Library = Box::leak(Box::new(LIBRARY_NAMES.into_iter().find_map(Library::open)?));
        LIBRARY.set(Some(library));
        library.initialize();
        Some(library)
    }

    fn initialize(&self) {
        self.rl_readline_name.set(c"python".as_ptr());
        [self.rl_catch_signals, self.rl_catch_sigwinch, self.rl_change_environment].iter().for_each(|flag| flag.set(0));
        self.rl_getc_function.set(Some(read_byte));
        self.rl_startup_hook.set(Some(run_startup_hook));
        self.rl_pre_input_hook.set(Some(run_pre_input_hook));
        self.rl_attempted_completion_function.set(Some(complete_word));
        // SAFETY: the commands and the keymap are the library's own.
        unsafe {
            (self.rl_bind_key)(TAB, self.rl_insert);
            (self.rl_bind_key_in_map)(TAB, self.rl_complete, self.emacs_meta_keymap);
            (self.rl_bind_key_in_map)(ESCAPE, self.rl_complete, self.emacs_meta_keymap);
        }
        if !std::io::stdout().is_terminal() {
            // Enabling the meta key writes an escape sequence.
            self.disable_variable(c"enable-meta-key");
        }
        // The library can set `LC_CTYPE` from the environment, which would undo the coercion of the C locale.
        let locale = syscalls::setlocale(libc::LC_CTYPE, None).to_vec().and_then(|name| CString::new(name).ok());
        (self.rl_initialize)();
        syscalls::setlocale(libc::LC_CTYPE, locale.as_deref().map(syscalls::CStrPtr::new));
        // A pasted block would otherwise be returned as one line.
        self.disable_variable(c"enable-bracketed-paste");
    }

    fn disable_variable(&self, name: &CStr) {
        // SAFETY: the arguments are C strings.
        unsafe { (self.rl_variable_bind)(name.as_ptr(), c"off".as_ptr()) };
    }

    fn copy_history(&self) {
        (self.rl_clear_history)();
        // SAFETY: the library copies each C string.
        history::ENTRIES.borrow().iter().for_each(|line| unsafe { (self.add_history)(line.as_ptr()) });
        (self.using_history)();
    }

    /// Passes the settings that the program or the terminal may have changed since the last key.
    fn update_settings(&self, window_size: &mut Option<(u16, u16)>) {
        let mut delimiters = DELIMITERS.borrow_mut();
        self.rl_completer_word_break_characters.set(delimiters.insert(hooks::get_delimiters()).as_ptr());
        self.rl_completion_display_matches_hook.set(hooks::DISPLAY_HOOK.get().and(Some(display_completions as _)));
        let size = rustix::termios::tcgetwinsize(std::io::stdin()).ok().map(|size| (size.ws_row, size.ws_col));
        if std::mem::replace(window_size, size) != size {
            (self.rl_reset_screen_size)();
        }
    }
}

impl Editor for Library {
    fn get_version(&self) -> (i32, String) {
        // SAFETY: the variable is a C string.
        let text = unsafe { copy_c_string(self.rl_library_version.get()) }.unwrap_or_default();
        (self.rl_readline_version.get(), String::from_utf8_lossy(&text).into())
    }

    fn execute_init_line(&self, line: CString) {
        // SAFETY: the argument is a C string, which the library may modify.
        unsafe { (self.rl_parse_and_bind)(line.into_bytes_with_nul().as_mut_ptr().cast()) };
    }

    fn read_init_file(&self, path: Option<&CStr>) -> OsResult<()> {
        // SAFETY: the argument is null or a C string.
        let errno = unsafe { (self.rl_read_init_file)(path.map_or(std::ptr::null(), CStr::as_ptr)) };
        self.disable_variable(c"enable-bracketed-paste");
        if errno == 0 { Ok(()) } else { Err(Errno(errno)) }
    }

    fn get_history_limit(&self) -> Option<usize> {
        ((self.history_is_stifled)() != 0).then(|| self.history_max_entries.get() as usize)
    }

    fn get_line(&self) -> Vec<u8> {
        // SAFETY: the variable is null or a C string.
        unsafe { copy_c_string(self.rl_line_buffer.get()) }.unwrap_or_default()
    }

    fn insert_text(&self, text: &CStr) {
        // SAFETY: the argument is a C string.
        unsafe { (self.rl_insert_text)(text.as_ptr()) };
    }

    fn redisplay(&self) {
        (self.rl_redisplay)();
    }

    fn get_completion_type(&self) -> i32 {
        self.rl_completion_type.get()
    }

    fn read_line(&self, vm: &Vm, prompt: &CStr) -> PyResult<Option<Vec<u8>>> {
        let mut window_size = None;
        self.copy_history();
        self.update_settings(&mut window_size);
        // SAFETY: the library copies the C string.
        unsafe { (self.rl_callback_handler_install)(prompt.as_ptr(), accept_line) };
        loop {
            if let Some(line) = ACCEPTED_LINE.take() {
                return Ok(line);
            }
            vm.poll().inspect_err(|_| {
                (self.rl_free_line_state)();
                (self.rl_callback_sigcleanup)();
                (self.rl_cleanup_after_signal)();
                (self.rl_callback_handler_remove)();
            })?;
            if wait_for_input(vm, true) {
                self.update_settings(&mut window_size);
                // SAFETY: the handler is installed until a line is accepted.
                unsafe { (self.rl_callback_read_char)() };
            }
        }
    }
}

/// Releases the GIL while the library itself blocks on a key, as after "Display all possibilities?".
unsafe extern "C" fn read_byte(stream: *mut libc::FILE) -> c_int {
    while !wait_for_input(Vm::current(), false) {}
    // SAFETY: `stream` is the library's argument.
    unsafe { (get_library().rl_getc)(stream) }
}

unsafe extern "C" fn accept_line(line: *mut c_char) {
    // SAFETY: `line` is null or a C string from `malloc`, which this function owns.
    unsafe {
        ACCEPTED_LINE.set(Some(copy_c_string(line)));
        libc::free(line.cast());
    }
    (get_library().rl_callback_handler_remove)();
}

extern "C" fn run_startup_hook() -> c_int {
    hooks::call_hook(&hooks::STARTUP_HOOK, &[]);
    0
}

extern "C" fn run_pre_input_hook() -> c_int {
    hooks::call_hook(&hooks::PRE_INPUT_HOOK, &[]);
    0
}

extern "C" fn pop_completion(_: *const c_char, _: c_int) -> *mut c_char {
    // SAFETY: the argument is a C string. The library frees the copy.
    COMPLETIONS.borrow_mut().pop_front().map_or(null_mut(), |completion| unsafe { libc::strdup(completion.as_ptr()) })
}

unsafe extern "C" fn complete_word(word: *const c_char, start: c_int, end: c_int) -> *mut *mut c_char {
    let library = get_library();
    library.rl_completion_append_character.set(0);
    // Without a completer, the library completes file names.
    library.rl_attempted_completion_over.set(hooks::has_completer().into());
    COMPLETIONS.replace(hooks::list_completions(&library.get_line(), [start as usize, end as usize]).into());
    // SAFETY: `word` is the library's argument.
    unsafe { (library.rl_completion_matches)(word, pop_completion) }
}

unsafe extern "C" fn display_completions(matches: *mut *mut c_char, count: c_int, max_length: c_int) {
    // SAFETY: `matches` has the substitution and then `count` completions, which are all C strings.
    let texts: Vec<_> =
        (0..=count as usize).map(|index| unsafe { CStr::from_ptr(*matches.add(index)) }.to_bytes()).collect();
    hooks::display_completions(texts[0], &texts[1..], max_length as usize);
}
