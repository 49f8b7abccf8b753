//! Splits the instructions into basic blocks, and orders the blocks as Gantry's bytecode requires.
//!
//! CPython moves exception handlers to the end of the code, from where they jump back. Gantry's only backward jumps go
//! to a loop header, and each loop is contiguous. So the order is topological, apart from back edges, and is otherwise
//! as close as possible to the original order.

use crate::decode::Instruction;
use crate::{Result, ensure};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

pub type BlockId = usize;

#[derive(Default)]
pub struct Block {
    /// These instructions have the same handler.
    pub instructions: Range<usize>,
    successors: Vec<BlockId>,
    predecessors: Vec<BlockId>,
    /// The sources of the back edges to this block.
    latches: Vec<BlockId>,
    /// The header of the innermost loop that contains this block. A header is not part of its own loop.
    enclosing_header: Option<BlockId>,
}

impl Block {
    pub fn is_loop_header(&self) -> bool {
        !self.latches.is_empty()
    }
}

pub struct Layout {
    pub blocks: Vec<Block>,
    /// The reachable blocks.
    pub order: Vec<BlockId>,
    /// The block of each instruction.
    pub block_ids: Vec<BlockId>,
}

impl Layout {
    pub fn compute(instructions: &[Instruction]) -> Result<Layout> {
        let mut layout = Layout::split_blocks(instructions);
        layout.find_edges(instructions)?;
        layout.find_loops()?;
        layout.order_blocks();
        Ok(layout)
    }

    fn split_blocks(instructions: &[Instruction]) -> Layout {
        let mut starts_block = vec![false; instructions.len() + 1];
        for (index, instruction) in instructions.iter().enumerate() {
            let targets = instruction.target.into_iter().chain(instruction.handler.map(|handler| handler.target));
            targets.for_each(|target| starts_block[target] = true);
            starts_block[index + 1] |= instruction.target.is_some()
                || !instruction.falls_through()
                || instructions.get(index + 1).is_none_or(|next| next.handler != instruction.handler);
        }
        // The last block is empty, and stands for the end of the code.
        let (mut blocks, mut block_ids) = (Vec::<Block>::new(), Vec::new());
        for (index, &is_first) in starts_block.iter().enumerate() {
            let end = instructions.len().min(index + 1);
            match blocks.last_mut().filter(|_| !is_first) {
                Some(block) => block.instructions.end = end,
                None => blocks.push(Block { instructions: index..end, ..Block::default() }),
            }
            block_ids.push(blocks.len() - 1);
        }
        Layout { blocks, order: Vec::new(), block_ids }
    }

    /// Finds the edges between the reachable blocks, and the back edges among them, with a depth-first search.
    fn find_edges(&mut self, instructions: &[Instruction]) -> Result<()> {
        let (mut is_visited, mut is_on_path) = (vec![false; self.blocks.len()], vec![false; self.blocks.len()]);
        let mut path = vec![(0, 0)];
        while let Some((id, successor_index)) = path.pop() {
            let last = instructions[self.blocks[id].instructions.clone()].last();
            let last = last.ok_or("execution can pass the last instruction")?;
            let handler = last.handler.map(|handler| self.block_ids[handler.target]);
            if !std::mem::replace(&mut is_visited[id], true) {
                let (next, target) = (last.falls_through().then_some(id + 1), last.target);
                let successors = [next, target.map(|target| self.block_ids[target]), handler];
                self.blocks[id].successors = successors.into_iter().flatten().collect();
            }
            let successor = self.blocks[id].successors.get(successor_index).copied();
            is_on_path[id] = successor.is_some();
            let Some(successor) = successor else { continue };
            path.push((id, successor_index + 1));
            self.blocks[successor].predecessors.push(id);
            if is_on_path[successor] {
                ensure(handler != Some(successor), "an exception handler covers code that it leads to")?;
                self.blocks[successor].latches.push(id);
            } else if !is_visited[successor] {
                path.push((successor, 0));
            }
        }
        Ok(())
    }

    fn find_loops(&mut self) -> Result<()> {
        let (mut loops, mut last_header) = (Vec::new(), vec![None; self.blocks.len()]);
        for (header, block) in self.blocks.iter().enumerate().filter(|(_, block)| block.is_loop_header()) {
            let (mut body, mut worklist) = (Vec::new(), block.latches.clone());
            while let Some(id) = worklist.pop() {
                if id != header && last_header[id].replace(header) != Some(header) {
                    ensure(id != 0, "a loop has more than one entry")?;
                    body.push(id);
                    worklist.extend(&self.blocks[id].predecessors);
                }
            }
            loops.push((header, body));
        }
        // An inner loop is smaller than the loops that contain it, so it is assigned last.
        loops.sort_by_key(|(_, body)| Reverse(body.len()));
        for (header, body) in loops {
            body.into_iter().for_each(|id| self.blocks[id].enclosing_header = Some(header));
        }
        Ok(())
    }

    fn order_blocks(&mut self) {
        let mut unplaced_predecessor_counts: Vec<_> =
            self.blocks.iter().map(|block| block.predecessors.len() - block.latches.len()).collect();
        // The blocks whose predecessors are all placed, by enclosing header. The last heap is for those outside any loop.
        let outermost = self.blocks.len();
        let (mut ready_blocks, mut open_loops) = (vec![BinaryHeap::new(); outermost + 1], vec![outermost]);
        ready_blocks[outermost].push(Reverse(0));
        while let Some(&header) = open_loops.last() {
            let Some(Reverse(id)) = ready_blocks[header].pop() else {
                open_loops.pop();
                continue;
            };
            self.order.push(id);
            open_loops.extend(self.blocks[id].is_loop_header().then_some(id));
            for &successor in &self.blocks[id].successors {
                if !self.blocks[successor].latches.contains(&id) {
                    unplaced_predecessor_counts[successor] -= 1;
                    if unplaced_predecessor_counts[successor] == 0 {
                        ready_blocks[self.blocks[successor].enclosing_header.unwrap_or(outermost)]
                            .push(Reverse(successor));
                    }
                }
            }
        }
    }
}
