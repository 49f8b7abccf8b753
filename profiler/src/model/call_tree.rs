//! The sampled stacks, which share their prefixes. The tree's size is bounded by shortening its rarest stacks.

use super::{Category, Origin, Profile, Stack, StackTime, collect_frames};
use rustc_hash::FxHashMap;

/// The maximum of the number of nodes plus the number of times. Each takes about 40 bytes.
const MAX_ENTRIES: usize = 300_000;
/// A smaller time is the rounding error of a subtraction.
const MIN_SECONDS: f64 = 1e-7;

#[derive(Clone, Default)]
pub struct CallTree {
    stacks: Vec<Stack>,
    indices: FxHashMap<Stack, u32>,
    /// By stack, thread and category.
    times: FxHashMap<(u32, u32, Category), f64>,
    /// The size after the latest pruning.
    pruned_size: usize,
}

impl CallTree {
    pub fn intern_stack(&mut self, stack: Stack) -> u32 {
        *self.indices.entry(stack).or_insert_with(|| {
            self.stacks.push(stack);
            self.stacks.len() as u32 - 1
        })
    }

    pub fn add_stack_time(&mut self, time: StackTime) {
        *self.times.entry((time.stack, time.thread, time.category)).or_default() += time.seconds;
    }

    /// Adds `seconds` to the stack of `frames`, which are in order from the outermost.
    pub fn add_time(&mut self, frames: &[u32], thread: u32, category: Category, seconds: f64) {
        if let Some(stack) = frames.iter().fold(None, |parent, &frame| Some(self.intern_stack(Stack(parent, frame)))) {
            self.add_stack_time(StackTime { stack, thread, category, seconds });
        }
    }

    fn get_size(&self) -> usize {
        self.stacks.len() + self.times.len()
    }

    pub fn needs_pruning(&self) -> bool {
        self.get_size() > MAX_ENTRIES.max(self.pruned_size * 3 / 2)
    }

    /// Halves the tree's size, if it can. `tables` has its frames, of which `placeholder` replaces the omitted ones.
    ///
    /// A shortened stack keeps its common outer frames, its innermost frame of user code, and its innermost Python
    /// frame with the callees of that. So self times and charged times are unchanged.
    pub fn prune_rare_stacks(&mut self, tables: &Profile, placeholder: u32) {
        let mut totals = vec![0.0; self.stacks.len()];
        self.times.iter().for_each(|(&(stack, ..), seconds)| totals[stack as usize] += seconds.abs());
        for (index, stack) in self.stacks.iter().enumerate().rev() {
            stack.0.inspect(|&parent| totals[parent as usize] += totals[index]);
        }
        let mut sorted_totals = totals.clone();
        sorted_totals.sort_by(|left, right| right.total_cmp(left));
        let get_origin = |frame: &u32| tables.get_function(tables.frames[*frame as usize]).origin;
        let mut common_count = MAX_ENTRIES / 8;
        loop {
            let (mut pruned, min_total) =
                (CallTree::default(), sorted_totals.get(common_count).copied().unwrap_or(0.0));
            for (&(stack, thread, category), &seconds) in &self.times {
                let mut frames = collect_frames(&self.stacks, stack);
                let ancestors = std::iter::successors(Some(stack), |&index| self.stacks[index as usize].0);
                let start = frames.len() - ancestors.take_while(|&index| totals[index as usize] <= min_total).count();
                let end = frames.iter().rposition(|frame| get_origin(frame).is_python()).unwrap_or(0);
                if start < end {
                    let user_frame = frames[start..=end].iter().rposition(|frame| get_origin(frame) == Origin::User);
                    let user_frame = user_frame.filter(|index| start + index < end).map(|index| frames[start + index]);
                    frames.splice(start..end, user_frame.into_iter().chain([placeholder]));
                    frames.dedup_by(|left, right| *left == placeholder && *right == placeholder);
                }
                pruned.add_time(&frames, thread, category, seconds);
            }
            if pruned.get_size() <= MAX_ENTRIES / 2 || common_count == 0 {
                return *self = CallTree { pruned_size: pruned.get_size(), ..pruned };
            }
            common_count /= 8;
        }
    }

    /// Stores the stacks and their positive times in `profile`.
    pub fn store_in_profile(self, profile: &mut Profile) {
        let mut times: Vec<_> = self.times.into_iter().filter(|&(_, seconds)| seconds > MIN_SECONDS).collect();
        times.sort_by_key(|&(key, _)| key);
        let to_stack_time = |((stack, thread, category), seconds)| StackTime { stack, thread, category, seconds };
        (profile.stacks, profile.stack_times) = (self.stacks, times.into_iter().map(to_stack_time).collect());
    }
}
