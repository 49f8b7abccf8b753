//! Adds each sample's functions, sites and frames to the profile's tables.

use super::native_callees::find_native_callee;
use super::site_kinds::{find_site_location, get_instruction, get_site_kind};
use super::stacks::{PythonStack, is_deoptimizing};
use crate::analysis::paths;
use crate::capture::buffer::RawSample;
use crate::capture::libraries::Libraries;
use crate::capture::unwind::NativeStack;
use crate::model::builder::ProfileBuilder;
use crate::model::{Category, Frame, Function, Origin, Site, Span, Tier};
use gantry_interp::CodeBlock;
use gantry_interp::feedback::profiling::{SampleLocation, is_dispatch_loop};
use gantry_runtime::prelude::*;
use gantry_runtime::profiling::Phase;
use rustc_hash::FxHashMap;

const MAX_EXTENSION_FRAMES: usize = 12;

// UNTRACED: `roots` keeps `compiled_code` alive.
pub struct SampledCode {
    pub compiled_code: Value,
    pub seconds_by_offset: FxHashMap<u32, f64>,
}

// UNTRACED: `roots` keeps the objects alive. Collection is disabled until `new_roots` has been added to it.
#[derive(Default)]
pub struct Tables {
    pub builder: ProfileBuilder,
    pub function_indices: FxHashMap<Gc<CodeBlock>, u32>,
    /// The sampled sites. The index is `None` if the builder had no capacity.
    pub site_indices: FxHashMap<SampleLocation, Option<u32>>,
    /// By the compilation's id.
    pub sampled_code: FxHashMap<u64, SampledCode>,
    pub new_roots: Vec<Value>,
    /// Whether a trace function, a profile function or `sys.monitoring` has been active.
    pub has_seen_tracing: bool,
}

/// Returns the function of `code_block`, without its times or its tiering.
pub fn create_function(code_block: Gc<CodeBlock>) -> Function {
    let (unit, file) = (code_block.unit(), code_block.code.filename.to_string());
    let module = code_block.module_name.downcast::<Str>().map(|name| name.to_string()).unwrap_or_default();
    let origin = paths::classify_code(&file, &module);
    // `multiprocessing` runs the main script under this name in a spawned process.
    let module = if module == "__mp_main__" { "__main__".into() } else { module };
    Function { name: unit.qualified_name.clone(), module, file, line: unit.first_line, origin, ..Function::default() }
}

/// Returns the site at `location`, without its times or its details.
pub fn create_site(location: SampleLocation, function_index: u32) -> Site {
    let position = location.position();
    let (start_column, end_line, end_column) = (position.column, position.end_line, position.end_column);
    Site {
        file: location.get_filename(),
        line: position.line,
        column: start_column + 1,
        function: location.get_function_name(),
        function_index,
        span: Span { instruction: location.pc, start_column, end_line, end_column },
        kind: get_site_kind(get_instruction(location)).into(),
        ..Site::default()
    }
}

/// Returns the frames of `native_stack` that are in extensions, outermost first.
fn name_extension_frames(native_stack: &NativeStack, libraries: &Libraries) -> Vec<Function> {
    let functions = native_stack.frames.iter().filter_map(|frame| {
        let library = libraries.find_library(frame.address).filter(|library| library.is_extension())?;
        let module = library.get_file_name().split('.').next().unwrap_or_default().to_owned();
        let name = library.find_function_name(frame.address).unwrap_or_else(|| format!("({module})"));
        Some(Function { name, module, file: library.path.clone(), origin: Origin::Native, ..Function::default() })
    });
    let mut functions: Vec<_> = functions.take(MAX_EXTENSION_FRAMES).collect();
    functions.dedup_by(|left, right| left.name == right.name);
    functions.reverse();
    functions
}

impl Tables {
    fn intern_python_frame(&mut self, location: SampleLocation, tier: Tier) -> u32 {
        let location = find_site_location(location);
        let function = *self.function_indices.entry(location.code_block).or_insert_with(|| {
            self.new_roots.push(location.code_block.as_value());
            self.builder.add_function(create_function(location.code_block))
        });
        let site = *self
            .site_indices
            .entry(location)
            .or_insert_with(|| self.builder.add_site(create_site(location, function)));
        self.builder.intern_frame(Frame { function, line: location.position().line, site, tier: Some(tier) })
    }

    /// Digits are omitted from the name, so that the threads of a pool share an entry.
    pub fn intern_thread(&mut self, sample: &RawSample) -> u32 {
        let Some(bytes) = sample.thread_name else { return self.builder.intern_thread(0, "MainThread") };
        let name =
            String::from_utf8_lossy(&bytes).replace(|letter: char| letter == '\0' || letter.is_ascii_digit(), "");
        self.builder.intern_thread(0, name.split(" (").next().unwrap_or_default().trim_end_matches(['-', '_', ' ']))
    }

    pub fn add_machine_time(&mut self, stack: &PythonStack, seconds: f64) {
        let Some(position) = &stack.machine_position else { return };
        let code = self.sampled_code.entry(position.compilation_id).or_insert_with(|| {
            self.new_roots.push(position.compiled_code);
            SampledCode { compiled_code: position.compiled_code, seconds_by_offset: FxHashMap::default() }
        });
        *code.seconds_by_offset.entry(position.offset.unwrap_or(0)).or_default() += seconds;
    }

    /// Returns the sample's frames, outermost first, and its category.
    pub fn intern_stack(
        &mut self,
        sample: &RawSample,
        stack: &PythonStack,
        native_stack: &NativeStack,
        libraries: &Libraries,
    ) -> (Vec<u32>, Category) {
        let mut frames = Vec::with_capacity(stack.calls.len() + 2);
        if sample.is_truncated {
            frames.push(self.builder.intern_native_frame(Function::create_placeholder("(omitted frames)")));
        }
        for (depth, &(location, tier)) in stack.calls.iter().enumerate().rev() {
            frames.push(self.intern_python_frame(location, tier));
            let callee = (depth > 0).then(|| find_native_callee(location, &[])).flatten();
            frames.extend(callee.map(|callee| self.builder.intern_native_frame(callee)));
        }
        let (callees, category) = describe_innermost_code(sample.phase, stack, native_stack, libraries);
        frames.extend(callees.into_iter().map(|callee| self.builder.intern_native_frame(callee)));
        let is_import = sample.phase == Phase::Import;
        (frames, if is_import { Category::Imports } else { category })
    }
}

/// Returns the native functions that the innermost Python frame is calling, outermost first, and their category.
fn describe_innermost_code(
    phase: Phase,
    stack: &PythonStack,
    native_stack: &NativeStack,
    libraries: &Libraries,
) -> (Vec<Function>, Category) {
    let create_placeholder = |name, category| (vec![Function::create_placeholder(name)], category);
    match (phase, stack.calls.first(), native_stack.frames.first()) {
        (Phase::Collector, ..) => create_placeholder("(garbage collector)", Category::Collector),
        (Phase::Compiler, ..) => create_placeholder("(JIT compiler)", Category::Compiler),
        (_, None, _) => create_placeholder("(no Python frame)", Category::Interpreter),
        (_, _, None) if stack.machine_position.is_some() => (Vec::new(), Category::Compiled),
        (_, _, Some(frame)) if is_dispatch_loop(frame.function_start) => (Vec::new(), Category::Interpreter),
        _ if is_deoptimizing(native_stack) => create_placeholder("(deoptimization)", Category::Interpreter),
        (_, Some(&(location, tier)), _) => {
            let mut callees = Vec::from_iter(find_native_callee(location, &native_stack.frames));
            callees.extend(name_extension_frames(native_stack, libraries));
            let is_interpreter = callees.is_empty() && tier == Tier::Interpreted;
            (callees, if is_interpreter { Category::Interpreter } else { Category::Builtins })
        }
    }
}
