//! Selects the CPython opcodes for one instruction.

use super::layout::{Label, Translator};
use super::opcode::*;
use super::stack::{Input, find_inlined_operands, list_inputs, list_outputs};
use super::{Anchors, find_async_for_exit};
use gantry_compiler::cpython::BINARY_OPERATORS;
use gantry_compiler::{
    AwaitSource, BinaryOperator, CompareOperator, ContextMethod, Conversion, Helper, Instr, LocalKind,
    NAMESPACE_REGISTER, Pc, Reg, UnaryOperator, flags,
};

/// The difference between the `BINARY_OP` arguments of an in-place operator and of the plain one.
const IN_PLACE_OFFSET: u32 = BINARY_OPERATORS.len() as u32;

/// Returns the index of `operator` in `_opcode.get_nb_ops()`.
fn get_binary_argument(operator: BinaryOperator) -> u32 {
    BINARY_OPERATORS.iter().take_while(|&&other| other != operator).count() as u32
}

/// Returns the index of `operator` in `dis.cmp_op`, followed by a 5-bit mask of the orderings for which it is true.
fn get_compare_argument(operator: CompareOperator) -> u32 {
    let (index, mask) = match operator {
        CompareOperator::Lt => (0, 2),
        CompareOperator::Le => (1, 10),
        CompareOperator::Eq => (2, 8),
        CompareOperator::Ne => (3, 7),
        CompareOperator::Gt => (4, 4),
        CompareOperator::Ge => (5, 12),
    };
    index << 5 | mask
}

impl Translator<'_> {
    /// Emits the loads, the operation and the stores of the instruction at `pc`. The anchors are word indices.
    pub(super) fn emit_instruction(&mut self, pc: Pc) -> Anchors {
        let (instruction, usage) = (self.unit.instructions[pc as usize], self.usages[pc as usize]);
        let start = self.get_next_index();
        if usage.is_inlined {
            return Anchors { start, operation: start, result: start };
        }
        for (index, input) in list_inputs(self.unit, pc).into_iter().enumerate().skip(usage.stack_input_count) {
            match input {
                Input::Constant(constant) => self.emit(LOAD_CONST, constant),
                Input::Register(NAMESPACE_REGISTER) if !self.unit.has_flag(flags::OPTIMIZED) => {
                    self.emit(LOAD_LOCALS, 0)
                }
                Input::Register(register) => self.emit(LOAD_FAST, self.variables.get_register_index(register)),
            };
            if index == 0 && matches!(instruction, Instr::Call { .. } | Instr::CallStar { .. }) {
                self.emit(PUSH_NULL, 0);
            }
        }
        let operation = self.emit_operation(pc);
        if usage.is_callee && !matches!(instruction, Instr::LoadGlobal { .. }) {
            self.emit(PUSH_NULL, 0);
        }
        // A cursor stays on the stack for its whole loop.
        if !usage.keeps_outputs && !matches!(instruction, Instr::ForStart { .. }) {
            let mut outputs = list_outputs(&instruction);
            if !matches!(instruction, Instr::Unpack { .. }) {
                outputs.reverse();
            }
            outputs.into_iter().for_each(|register| self.emit_store(pc, register));
        }
        if self.get_next_index() == start && self.starts_line() {
            self.emit(NOP, 0);
        }
        Anchors { start, operation: operation.unwrap_or(start), result: operation.map_or(start, |index| index + 1) }
    }

    fn emit_store(&mut self, pc: Pc, register: Reg) {
        let is_named = self.unit.locals.get(usize::from(register)).is_some_and(|local| local.kind != LocalKind::Hidden);
        match is_named || self.liveness.is_live(pc + 1, register) {
            true => self.emit(STORE_FAST, self.variables.get_register_index(register)),
            false => self.emit(POP_TOP, 0),
        };
    }

    /// Emits the opcodes that consume the inputs and produce the outputs. Returns the index of the principal one.
    fn emit_operation(&mut self, pc: Pc) -> Option<u32> {
        use Instr::*;
        let instruction = self.unit.instructions[pc as usize];
        let (opcode, argument) = match instruction {
            Move { .. } => return None,
            Nop => (NOP, 0),
            LoadConst { constant, .. } => (LOAD_CONST, constant),
            CheckBound { local } => {
                return Some(self.emit_sequence(
                    LOAD_FAST_CHECK,
                    self.variables.get_register_index(local),
                    &[(POP_TOP, 0)],
                ));
            }
            Clear { reg } => (DELETE_FAST, self.variables.get_register_index(reg)),
            MakeCell { local } => (MAKE_CELL, self.variables.get_register_index(local)),
            LoadCell { cell, .. } => (LOAD_DEREF, self.variables.get_register_index(cell)),
            StoreCell { cell, .. } => (STORE_DEREF, self.variables.get_register_index(cell)),
            LoadFree { index, .. } => (LOAD_DEREF, self.variables.get_free_index(index)),
            StoreFree { index, .. } => (STORE_DEREF, self.variables.get_free_index(index)),
            LoadFreeCell { index, .. } => (LOAD_FAST, self.variables.get_free_index(index)),
            LoadGlobal { name, .. } => (LOAD_GLOBAL, name << 1 | u32::from(self.usages[pc as usize].is_callee)),
            StoreGlobal { name, .. } => (STORE_GLOBAL, name),
            LoadName { name, .. } => (LOAD_NAME, name),
            StoreName { name, .. } => (STORE_NAME, name),

            Binary { op, .. } => (BINARY_OP, get_binary_argument(op)),
            InPlace { op, .. } => (BINARY_OP, get_binary_argument(op) + IN_PLACE_OFFSET),
            Unary { op: UnaryOperator::Neg, .. } => (UNARY_NEGATIVE, 0),
            Unary { op: UnaryOperator::Pos, .. } => (CALL_INTRINSIC_1, INTRINSIC_UNARY_POSITIVE),
            Unary { op: UnaryOperator::Invert, .. } => (UNARY_INVERT, 0),
            Not { .. } => return Some(self.emit_sequence(TO_BOOL, 0, &[(UNARY_NOT, 0)])),
            Compare { op, .. } => (COMPARE_OP, get_compare_argument(op)),
            Is { negate, .. } => (IS_OP, negate.into()),
            Contains { negate, .. } => (CONTAINS_OP, negate.into()),

            LoadAttr { name, .. } => (LOAD_ATTR, name << 1),
            LoadMethod { name, .. } => (LOAD_ATTR, name << 1 | 1),
            StoreAttr { name, .. } => (STORE_ATTR, name),
            LoadContextMethod { method: ContextMethod::Enter, .. } => (LOAD_SPECIAL, 0),
            LoadContextMethod { method: ContextMethod::Exit, .. } => (LOAD_SPECIAL, 1),
            LoadContextMethod { method: ContextMethod::AsyncEnter, .. } => (LOAD_SPECIAL, 2),
            LoadContextMethod { method: ContextMethod::AsyncExit, .. } => (LOAD_SPECIAL, 3),
            LoadSuper { name, explicit, method, .. } => {
                (LOAD_SUPER_ATTR, name << 2 | u32::from(explicit) << 1 | u32::from(method))
            }
            LoadItem { .. } => (BINARY_OP, NB_SUBSCR),
            StoreItem { .. } => (STORE_SUBSCR, 0),

            Call { call, .. } | CallMethod { call, .. } => (call.keywords.map_or(CALL, |_| CALL_KW), call.count.into()),
            CallStar { kwargs, .. } => {
                if kwargs.is_none() {
                    self.emit(PUSH_NULL, 0);
                }
                (CALL_FUNCTION_EX, 0)
            }

            BuildTuple { count, .. } => (BUILD_TUPLE, count.into()),
            BuildList { count, .. } => (BUILD_LIST, count.into()),
            BuildDict { pair_count, .. } => (BUILD_MAP, pair_count.into()),
            BuildSlice { .. } => (BUILD_SLICE, 3),
            ListAppend { .. } => (LIST_APPEND, 2),
            SetAdd { .. } => (SET_ADD, 2),
            DictInsert { .. } => (MAP_ADD, 2),
            Unpack { count, .. } => (UNPACK_SEQUENCE, count.into()),
            MakeFunction { code, .. } => {
                let cell_count = list_inputs(self.unit, pc).len() as u32;
                if cell_count > 0 {
                    self.emit(BUILD_TUPLE, cell_count);
                }
                self.emit(LOAD_CONST, code);
                let closure_setter = (cell_count > 0).then_some((SET_FUNCTION_ATTRIBUTE, FUNCTION_CLOSURE));
                return Some(self.emit_sequence(MAKE_FUNCTION, 0, closure_setter.as_slice()));
            }
            Helper { helper, count, .. } => return Some(self.emit_helper(pc, helper, count.into())),

            Jump { target } => {
                let label = self.create_label(target);
                return Some(self.emit_jump(JUMP_FORWARD, label));
            }
            Loop { header } => return Some(self.emit_jump(JUMP_BACKWARD, Label::Original(header))),
            JumpIf { expected, target, .. } => {
                self.emit(TO_BOOL, 0);
                return Some(self.emit_branch(pc, if expected { POP_JUMP_IF_TRUE } else { POP_JUMP_IF_FALSE }, target));
            }
            JumpIfNone { expected, target, .. } => {
                return Some(self.emit_branch(
                    pc,
                    if expected { POP_JUMP_IF_NONE } else { POP_JUMP_IF_NOT_NONE },
                    target,
                ));
            }
            ForStart { .. } => (GET_ITER, 0),
            ForNext { exit_target, .. } => return Some(self.emit_for_iter(pc, exit_target)),
            Return { .. } => (RETURN_VALUE, 0),
            Yield { .. } => return Some(self.emit_sequence(YIELD_VALUE, 0, &[(RESUME, 1)])),
            Delegate { .. } => return Some(self.emit_delegate(pc)),

            Raise { exception, cause } => (RAISE_VARARGS, exception.iter().chain(&cause).count() as u32),
            Reraise { restores_position, .. } => (RERAISE, restores_position.into()),
            PushHandled { .. } => (PUSH_EXC_INFO, 0),
            PopHandled { .. } => (POP_EXCEPT, 0),

            MatchClass { positional_count, .. } => (MATCH_CLASS, positional_count.into()),
            MatchArg { index, missing_target, .. } => {
                self.emit_sequence(LOAD_SMALL_INT, index.into(), &[(BINARY_OP, NB_SUBSCR), (COPY, 1)]);
                return Some(self.emit_branch(pc, POP_JUMP_IF_NONE, missing_target));
            }
            MatchAttr { name, missing_target, .. } => {
                self.emit_sequence(LOAD_ATTR, name << 1, &[(COPY, 1)]);
                return Some(self.emit_branch(pc, POP_JUMP_IF_NONE, missing_target));
            }
        };
        Some(self.emit(opcode, argument))
    }

    /// Emits `opcode` and then `suffix`. Returns the index of `opcode`.
    fn emit_sequence(&mut self, opcode: Opcode, argument: u32, suffix: &[(Opcode, u32)]) -> u32 {
        let index = self.emit(opcode, argument);
        suffix.iter().for_each(|&(opcode, argument)| _ = self.emit(opcode, argument));
        index
    }

    /// Emits the sequence whose layout `DELEGATE_DISTANCES` describes.
    fn emit_delegate(&mut self, pc: Pc) -> u32 {
        let resume_kind = if self.unit.has_flag(flags::GENERATOR) { 2 } else { 3 };
        let end_index = self.get_next_index() + 4;
        let send_index = self.emit_jump(SEND, Label::Word(end_index));
        self.emit_sequence(YIELD_VALUE, 1, &[(RESUME, resume_kind)]);
        self.emit_jump(JUMP_BACKWARD_NO_INTERRUPT, Label::Word(send_index));
        self.emit(END_SEND, 0);
        if let Some(exit_pc) = find_async_for_exit(self.unit, pc) {
            self.emit_async_for_branch(pc, end_index, exit_pc);
        }
        send_index
    }

    /// An operation that CPython has no opcode for is translated to the most similar ones.
    fn emit_helper(&mut self, pc: Pc, helper: Helper, count: u32) -> u32 {
        use Helper::*;
        let name = find_inlined_operands(self.unit, pc).map(|inlined| inlined.name);
        // `replace` can remove the name from `co_names`. It is then an operand of `INTRINSIC_1_INVALID`.
        let with_name = |opcode| name.map_or((CALL_INTRINSIC_1, 0), |name| (opcode, name));
        let get_cell_index =
            || match (self.unit.instructions[..pc as usize].last(), self.unit.instructions[pc as usize]) {
                (Some(&Instr::LoadFreeCell { index, .. }), _) => self.variables.get_free_index(index),
                (_, Instr::Helper { first, .. }) => self.variables.get_register_index(first),
                _ => 0,
            };
        let (opcode, argument) = match helper {
            DeleteAttr => with_name(DELETE_ATTR),
            DeleteItem => (DELETE_SUBSCR, 0),
            DeleteGlobal => with_name(DELETE_GLOBAL),
            DeleteName => with_name(DELETE_NAME),
            EmptyCell => (DELETE_DEREF, get_cell_index()),
            LoadFromNamespaceOrCell => (LOAD_FROM_DICT_OR_DEREF, get_cell_index()),
            LoadFromNamespaceOrGlobals => with_name(LOAD_FROM_DICT_OR_GLOBALS),

            BuildSet => (BUILD_SET, count),
            ListExtend => (LIST_EXTEND, 1),
            ListToTuple => (CALL_INTRINSIC_1, INTRINSIC_LIST_TO_TUPLE),
            SetUpdate => (SET_UPDATE, 1),
            DictUpdate => (DICT_UPDATE, 1),
            MergeKeywords => (DICT_MERGE, 1),
            UnpackStarred => (UNPACK_EX, 0),

            Format(conversion) => {
                match conversion {
                    Conversion::None => {}
                    Conversion::Str => _ = self.emit(CONVERT_VALUE, 1),
                    Conversion::Repr => _ = self.emit(CONVERT_VALUE, 2),
                    Conversion::Ascii => _ = self.emit(CONVERT_VALUE, 3),
                }
                (if count == 1 { FORMAT_SIMPLE } else { FORMAT_WITH_SPEC }, 0)
            }
            Concat => (BUILD_STRING, count),
            BuildInterpolation => (BUILD_INTERPOLATION, 3),
            BuildTemplate => (BUILD_TEMPLATE, 0),

            SetDefaults => (SET_FUNCTION_ATTRIBUTE, FUNCTION_DEFAULTS),
            SetKeywordDefaults => (SET_FUNCTION_ATTRIBUTE, FUNCTION_KEYWORD_DEFAULTS),
            SetAnnotate => (SET_FUNCTION_ATTRIBUTE, FUNCTION_ANNOTATE),
            SetTypeParams => (CALL_INTRINSIC_2, INTRINSIC_SET_FUNCTION_TYPE_PARAMS),
            LoadBuildClass => (LOAD_BUILD_CLASS, 0),
            SetUpAnnotations => (SETUP_ANNOTATIONS, 0),
            LoadAssertionError => (LOAD_COMMON_CONSTANT, 0),
            LoadNotImplementedError => (LOAD_COMMON_CONSTANT, 1),
            Display => (CALL_INTRINSIC_1, INTRINSIC_PRINT),

            ImportName => with_name(IMPORT_NAME),
            ImportFrom => with_name(IMPORT_FROM),
            ImportStar => (CALL_INTRINSIC_1, INTRINSIC_IMPORT_STAR),

            ExceptionMatches => (CHECK_EXC_MATCH, 0),
            ExceptionInfo => (WITH_EXCEPT_START, 0),
            SplitExceptionGroup => (CHECK_EG_MATCH, 0),
            MergeExceptionGroups => (CALL_INTRINSIC_2, INTRINSIC_PREP_RERAISE_STAR),

            YieldFromIterator => (GET_YIELD_FROM_ITER, 0),
            AwaitIterator(AwaitSource::Await) => (GET_AWAITABLE, 0),
            AwaitIterator(AwaitSource::AsyncEnter) => (GET_AWAITABLE, 1),
            AwaitIterator(AwaitSource::AsyncExit) => (GET_AWAITABLE, 2),
            AsyncIterator => (GET_AITER, 0),
            AsyncNext => (GET_ANEXT, 0),
            EndAsyncFor => return self.emit_end_async_for(pc),

            MatchSequence { starred } => {
                let operator = if starred { CompareOperator::Ge } else { CompareOperator::Eq };
                return self.emit_sequence(
                    MATCH_SEQUENCE,
                    0,
                    &[(GET_LEN, 0), (COMPARE_OP, get_compare_argument(operator))],
                );
            }
            MatchItemFromEnd => return self.emit_sequence(UNARY_NEGATIVE, 0, &[(BINARY_OP, NB_SUBSCR)]),
            MatchMapping => (MATCH_KEYS, 0),
            MatchRest => return self.emit_sequence(BUILD_MAP, 0, &[(DICT_UPDATE, 2), (DELETE_SUBSCR, 0)]),

            MakeTypeVar { constrained } => (CALL_INTRINSIC_2, 2 + u32::from(constrained)),
            MakeParamSpec => (CALL_INTRINSIC_1, INTRINSIC_PARAMSPEC),
            MakeTypeVarTuple => (CALL_INTRINSIC_1, INTRINSIC_TYPEVARTUPLE),
            SetTypeParamDefault => (CALL_INTRINSIC_2, INTRINSIC_SET_TYPEPARAM_DEFAULT),
            SubscriptGeneric => (CALL_INTRINSIC_1, INTRINSIC_SUBSCRIPT_GENERIC),
            MakeTypeAlias => (CALL_INTRINSIC_1, INTRINSIC_TYPEALIAS),
        };
        self.emit(opcode, argument)
    }
}
