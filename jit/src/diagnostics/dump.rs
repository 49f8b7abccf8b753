//! `--jit-dump`: prints the IR and machine code of each compilation to stderr.

use super::disassembly;
use super::history;
use crate::backend::{Backend, BackendSettings, CompileJob, CompileOutput, MachineCode};
use crate::code_cache::compiled_code::CompiledCode;
use crate::ir::{Graph, Printer};
use gantry_interp::CodeBlock;
use gantry_interp::feedback::profiling::{FIRST_EXECUTION_HOOK, SourceCache};
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use std::sync::OnceLock;
use target_lexicon::{Architecture, Triple};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DumpFormat {
    Asm,
    Ir,
    Clif,
    Bytecode,
}

pub struct DumpOptions {
    /// A substring of the qualified names to dump.
    pub pattern: String,
    /// `None` prints both the IR and the machine code.
    pub format: Option<DumpFormat>,
    /// `x86_64` or `aarch64`. `None` selects the host architecture.
    pub target: Option<String>,
}

/// The parts of a dump that are available before lowering.
pub struct Dump {
    header: String,
    text: String,
    graph: Graph,
    includes_asm: bool,
    /// The machine code for `DumpOptions::target`.
    cross_compiled_code: Option<(Architecture, Result<MachineCode, String>)>,
}

impl Dump {
    pub fn prepare(
        options: &DumpOptions,
        compiled_code: Gc<CompiledCode>,
        graph: &Graph,
        settings: BackendSettings,
    ) -> Option<Dump> {
        let code_unit = compiled_code.code_block.unit();
        if !code_unit.qualified_name.contains(&options.pattern) {
            return None;
        }
        let printer = Printer::new(graph);
        let triple =
            options.target.as_ref().and_then(|target| format!("{target}-unknown-linux-gnu").parse::<Triple>().ok());
        let create_backend = || triple.clone().map_or_else(Backend::for_host, Backend::for_target);
        let create_job = || CompileJob { code_id: compiled_code.id, graph: graph.clone(), settings };
        let text = match options.format {
            None | Some(DumpFormat::Ir) => printer.format_graph(),
            Some(DumpFormat::Clif) => {
                create_backend().map_or_else(|message| message, |mut backend| backend.format_clif(create_job()))
            }
            Some(DumpFormat::Bytecode) => gantry_compiler::disassemble(code_unit),
            Some(DumpFormat::Asm) => String::new(),
        };
        let includes_asm = matches!(options.format, None | Some(DumpFormat::Asm));
        let cause = history::get_recompilation_cause(compiled_code.code_block);
        let cause = cause.map(|cause| format!("\n-- recompiled because {cause}")).unwrap_or_default();
        Some(Dump {
            header: format!("{}, entry {:?}{cause}", format_title(compiled_code.code_block), compiled_code.entry),
            text,
            graph: graph.clone(),
            includes_asm,
            cross_compiled_code: triple.as_ref().filter(|_| includes_asm).map(|triple| {
                (triple.architecture, create_backend().and_then(|mut backend| backend.compile_job(create_job()).code))
            }),
        })
    }

    pub fn print_to_stderr(&self, output: &CompileOutput) {
        let (architecture, code) = self
            .cross_compiled_code
            .as_ref()
            .map_or((Triple::host().architecture, &output.code), |(architecture, code)| (*architecture, code));
        let asm = match code {
            Ok(code) if self.includes_asm => {
                let listing =
                    disassembly::disassemble(&self.graph, code, architecture, &mut SourceCache::default()).text;
                format!("-- {architecture}, {} bytes, lowered in {:.1?}\n{listing}", code.bytes.len(), output.time)
            }
            Ok(_) => String::new(),
            Err(message) => format!("-- not compiled: {message}\n"),
        };
        write_stderr(format_args!("== {}\n{}{asm}\n", self.header, self.text));
    }
}

static PATTERN: OnceLock<String> = OnceLock::new();
/// Only this process explains the missing dumps. A forked child does not.
static PROCESS_ID: OnceLock<u32> = OnceLock::new();
/// The code blocks that have run, and whose names match a non-empty `PATTERN`.
static MATCHING_CODE_BLOCKS: Root<Gc<List>> = Root::new();

pub(super) fn start_matching(pattern: &str) {
    fn record_match(code_block: Gc<CodeBlock>) {
        if PATTERN.get().is_some_and(|pattern| code_block.unit().qualified_name.contains(pattern)) {
            MATCHING_CODE_BLOCKS.get_or_init(|| List::new().hide_from_python()).push(code_block.as_value());
        }
    }
    PROCESS_ID.get_or_init(std::process::id);
    if !PATTERN.get_or_init(|| pattern.into()).is_empty() {
        FIRST_EXECUTION_HOOK.get_or_init(|| record_match);
    }
}

/// Returns why each code block that matches the dump pattern has no dump, or a message that none matches.
pub fn explain_missing_dumps() -> String {
    let explain_missing_dump = |code_block: Gc<CodeBlock>| {
        let summary = history::summarize_tiering(code_block);
        let reason = match summary.inlined_into {
            _ if summary.compilation_count > 0 => return None,
            Some(caller) => format!("it was inlined into {caller}"),
            None => summary.bailout?.text,
        };
        Some(format!("== {} was not compiled: {reason}\n", format_title(code_block)))
    };
    let pattern = PATTERN.get().filter(|_| PROCESS_ID.get() == Some(&std::process::id()));
    match (pattern.map(String::as_str), MATCHING_CODE_BLOCKS.get()) {
        (Some(""), _) if !history::has_compiled() => "gantry: nothing was compiled\n".into(),
        (None | Some(""), _) => String::new(),
        (Some(pattern), None) => format!("gantry: no function that ran has '{pattern}' in its qualified name\n"),
        (_, Some(matches)) => matches.iter().filter_map(Value::downcast).filter_map(explain_missing_dump).collect(),
    }
}

fn format_title(code_block: Gc<CodeBlock>) -> String {
    format!("{} ({}:{})", code_block.unit().qualified_name, code_block.code.filename, code_block.unit().first_line)
}
