//! The profile, which is also its JSON schema. docs/profile-format.md describes each field.
//!
//! `analysis` derives every time from `stack_times`, so only that table has to be merged or subtracted.

pub mod builder;
pub mod call_tree;
pub mod loading;
mod version_1;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const SCHEMA_VERSION: u32 = 2;

/// A value for each line of each file.
pub type ByLine<T> = BTreeMap<String, BTreeMap<u32, T>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Profile {
    pub version: u32,
    pub seconds: f64,
    pub samples: u64,
    /// The CPU time of the threads that run no Python code.
    pub background_seconds: f64,
    pub split: Split,
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub functions: Vec<Function>,
    pub sites: Vec<Site>,
    pub lines: ByLine<f64>,
    pub total_lines: ByLine<f64>,
    pub charged_lines: ByLine<f64>,
    pub compilations: Vec<Compilation>,
    pub frames: Vec<Frame>,
    pub stacks: Vec<Stack>,
    pub stack_times: Vec<StackTime>,
    pub sources: ByLine<String>,
    /// The names of the imported modules.
    pub modules: std::collections::BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Interpreter,
    Compiled,
    Builtins,
    Compiler,
    Collector,
    Imports,
}

impl Category {
    pub const ALL: [Category; 6] =
        [Self::Interpreter, Self::Compiled, Self::Builtins, Self::Compiler, Self::Collector, Self::Imports];
}

pub type Split = BTreeMap<Category, f64>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Process {
    /// Zero for the entry that combines the processes beyond the limit.
    pub pid: u32,
    pub command: String,
    pub seconds: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Thread {
    pub process: u32,
    pub name: String,
    pub seconds: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    User,
    Library,
    StandardLibrary,
    /// A builtin, or a function of an extension.
    Native,
    /// A placeholder, such as for the collector.
    Runtime,
}

impl Origin {
    pub fn is_python(self) -> bool {
        !matches!(self, Origin::Native | Origin::Runtime)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Interpreted,
    Compiled,
    Inlined,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub module: String,
    pub file: String,
    pub line: u32,
    pub origin: Origin,
    pub self_seconds: f64,
    pub total_seconds: f64,
    pub charged_seconds: f64,
    pub tier: Option<Tier>,
    pub interpreted_share: f64,
    pub compilation_count: u32,
    pub not_compiled: Option<Explanation>,
    pub deoptimizations: Vec<Deoptimization>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Explanation {
    pub reason: String,
    pub hint: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Deoptimization {
    pub reason: String,
    pub count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// When two processes report different states for a site, the greater one is kept.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SiteState {
    #[default]
    Direct,
    Inlined,
    Polymorphic,
    Generic,
    Deoptimized,
    Megamorphic,
}

/// Identifies a site in its function.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub instruction: u32,
    /// The columns are UTF-8 offsets. `end_line` is zero if the instruction has no source text.
    pub start_column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

/// The fields with a default are those that version 1 lacks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub function: String,
    #[serde(default)]
    pub function_index: u32,
    #[serde(default)]
    pub span: Span,
    pub source: String,
    pub kind: String,
    pub seconds: f64,
    #[serde(default)]
    pub total_seconds: f64,
    pub count: u64,
    pub count_is_exact: bool,
    pub types: Vec<OperandTypes>,
    pub shares_are_exact: bool,
    pub state: SiteState,
    pub reason: String,
    pub hint: Option<String>,
    #[serde(default)]
    pub hint_kind: Option<FindingKind>,
    pub deoptimizations: Vec<Deoptimization>,
    pub callers: Vec<Caller>,
    pub compilation: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OperandTypes {
    pub operands: Vec<String>,
    pub share: f64,
    pub plan: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub share: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Compilation {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub bytes: usize,
    pub seconds: f64,
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<String>,
    /// The sampled seconds by the index of a line of `listing`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub listing_times: BTreeMap<usize, f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: u32,
    pub line: u32,
    pub site: Option<u32>,
    /// `None` for a frame that is not Python code.
    pub tier: Option<Tier>,
}

/// The index of the caller's stack, which precedes this one, and the index of the innermost frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack(pub Option<u32>, pub u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StackTime {
    pub stack: u32,
    pub thread: u32,
    pub category: Category,
    pub seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    // Dispatch.
    MegamorphicTypes,
    MegamorphicLayouts,
    MegamorphicCallees,
    ReflectedOperator,
    Invalidation,
    InstanceDict,
    // Particular callees.
    DeepCopy,
    PatternLookup,
    Logging,
    DateParsing,
    StackInspection,
    ClassCreation,
    DatabaseQuery,
    LinearSearch,
    ListShift,
    Sorting,
    Concatenation,
    // Any code.
    Formatting,
    Exceptions,
    LibraryCall,
    NativeCall,
    NotCompiled,
    Deoptimized,
    HotFunction,
    Collector,
    Imports,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub seconds: f64,
    pub share: f64,
    pub function: String,
    pub function_index: u32,
    pub file: String,
    pub line: u32,
    pub source: String,
    pub cause: String,
    pub hint: String,
}

/// Returns the JSON name of `variant`, with spaces between its words.
pub fn format_variant(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| Some(name.as_str()?.replace('_', " "))).unwrap_or_default()
}

/// Returns the indices of the frames of `stacks[index]`, outermost first.
pub fn collect_frames(stacks: &[Stack], index: u32) -> Vec<u32> {
    let indices = std::iter::successors(Some(index), |&index| stacks[index as usize].0);
    let mut frames: Vec<_> = indices.map(|index| stacks[index as usize].1).collect();
    frames.reverse();
    frames
}

impl Profile {
    /// Returns the frames of the stack at `index`, outermost first.
    pub fn get_stack(&self, index: u32) -> Vec<Frame> {
        collect_frames(&self.stacks, index).into_iter().map(|frame| self.frames[frame as usize]).collect()
    }

    pub fn get_function(&self, frame: Frame) -> &Function {
        &self.functions[frame.function as usize]
    }

    pub fn get_site(&self, frame: Frame) -> Option<&Site> {
        frame.site.map(|index| &self.sites[index as usize])
    }

    /// Returns `seconds` as a fraction of the profile's time.
    pub fn get_share(&self, seconds: f64) -> f64 {
        if self.seconds > 0.0 { seconds / self.seconds } else { 0.0 }
    }

    pub fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Function {
    pub fn create_placeholder(name: &str) -> Function {
        Function { name: name.into(), origin: Origin::Runtime, ..Function::default() }
    }

    /// Returns the name with its module or top-level package, such as `copy.deepcopy` or `django's QuerySet.get`.
    pub fn format_full_name(&self) -> String {
        match self.module.split_once('.') {
            _ if !self.origin.is_python() || self.module.is_empty() => self.name.clone(),
            Some((package, _)) => format!("{package}'s {}", self.name),
            None => format!("{}.{}", self.module, self.name),
        }
    }
}
