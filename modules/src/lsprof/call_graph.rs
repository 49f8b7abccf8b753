//! The call counts and times that a profiler accumulates. Times are in the units of its timer.

use rustc_hash::FxHashMap;

/// The totals of a function, or of the calls to it from one caller.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub call_count: u64,
    pub recursive_call_count: u64,
    /// Includes the callees. A recursive call is counted once, by its outermost activation.
    pub total_time: i64,
    pub inline_time: i64,
    active_count: u32,
}

impl Totals {
    fn record_return(&mut self, total_time: i64, inline_time: i64) {
        self.active_count -= 1;
        match self.active_count {
            0 => self.total_time = self.total_time.wrapping_add(total_time),
            _ => self.recursive_call_count += 1,
        }
        self.inline_time = self.inline_time.wrapping_add(inline_time);
        self.call_count += 1;
    }
}

/// `caller` and `callee` are indices into `CallGraph::functions`.
#[derive(Clone, Copy)]
pub struct Edge {
    pub caller: usize,
    pub callee: usize,
    pub totals: Totals,
}

struct ActiveCall {
    function: usize,
    edge: Option<usize>,
    start_time: i64,
    callee_time: i64,
}

#[derive(Default)]
pub struct CallGraph {
    pub functions: Vec<Totals>,
    pub edges: Vec<Edge>,
    /// Keyed by the address of a code object or of a native function's definition.
    function_indices: FxHashMap<usize, usize>,
    edge_indices: FxHashMap<(usize, usize), usize>,
    /// The identifier and the active calls of each thread.
    stacks: Vec<(u64, Vec<ActiveCall>)>,
}

impl CallGraph {
    pub fn find_function(&self, key: usize) -> Option<usize> {
        self.function_indices.get(&key).copied()
    }

    pub fn add_function(&mut self, key: usize) -> usize {
        self.function_indices.insert(key, self.functions.len());
        self.functions.push(Totals::default());
        self.functions.len() - 1
    }

    pub fn get_native_size(&self) -> usize {
        // Each item also has an entry in an index, which is smaller than the item.
        2 * (size_of_val(&*self.functions) + size_of_val(&*self.edges))
    }

    fn find_stack_index(&self, thread_id: u64) -> Option<usize> {
        self.stacks.iter().position(|(other_id, _)| *other_id == thread_id)
    }

    pub fn push_call(&mut self, thread_id: u64, function: usize, records_edge: bool, start_time: i64) {
        let stack_index = self.find_stack_index(thread_id).unwrap_or_else(|| {
            self.stacks.retain(|(_, stack)| !stack.is_empty());
            self.stacks.push((thread_id, Vec::new()));
            self.stacks.len() - 1
        });
        let stack = &mut self.stacks[stack_index].1;
        let edge = stack.last().filter(|_| records_edge).map(|caller| {
            *self.edge_indices.entry((caller.function, function)).or_insert_with(|| {
                self.edges.push(Edge { caller: caller.function, callee: function, totals: Totals::default() });
                self.edges.len() - 1
            })
        });
        edge.inspect(|&edge| self.edges[edge].totals.active_count += 1);
        self.functions[function].active_count += 1;
        stack.push(ActiveCall { function, edge, start_time, callee_time: 0 });
    }

    pub fn has_active_call(&self, thread_id: u64) -> bool {
        self.find_stack_index(thread_id).is_some_and(|index| !self.stacks[index].1.is_empty())
    }

    /// Ends the innermost active call of the thread, if it has one.
    pub fn pop_call(&mut self, thread_id: u64, end_time: i64) {
        let Some(stack) = self.find_stack_index(thread_id).map(|index| &mut self.stacks[index].1) else { return };
        let Some(call) = stack.pop() else { return };
        let total_time = end_time.wrapping_sub(call.start_time);
        let inline_time = total_time.wrapping_sub(call.callee_time);
        if let Some(caller) = stack.last_mut() {
            caller.callee_time = caller.callee_time.wrapping_add(total_time);
        }
        self.functions[call.function].record_return(total_time, inline_time);
        call.edge.inspect(|&edge| self.edges[edge].totals.record_return(total_time, inline_time));
    }

    /// Returns the thread's identifier once for each active call.
    pub fn list_active_calls(&self) -> Vec<u64> {
        self.stacks.iter().flat_map(|(thread_id, stack)| std::iter::repeat_n(*thread_id, stack.len())).collect()
    }
}
