//! The background compilation thread, which runs Cranelift. It reads only graphs, never the heap.

use crate::backend::{Backend, CompileJob, CompileOutput};
use gantry_runtime::system;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

/// Cranelift recurses over some of its inputs.
const STACK_SIZE: usize = 64 << 20;

/// After compiling a graph with more nodes than this, the worker frees Cranelift's reusable buffers.
const LARGE_GRAPH_NODE_COUNT: usize = 1500;

static FORK_COUNT: AtomicU32 = AtomicU32::new(0);

pub struct Worker {
    job_sender: Sender<CompileJob>,
    result_receiver: Receiver<CompileOutput>,
    fork_count_at_spawn: u32,
}

extern "C" fn count_fork() {
    FORK_COUNT.fetch_add(1, Ordering::Relaxed);
}

impl Worker {
    pub fn spawn() -> Option<Worker> {
        let ((job_sender, job_receiver), (result_sender, result_receiver)) = (channel::<CompileJob>(), channel());
        let worker_loop = move || {
            system::block_signals();
            // SAFETY: the thread has just started, so it has used less than the top 1 MiB of its stack.
            unsafe { system::remap_thread_stack(STACK_SIZE - (1 << 20)) };
            let Ok(mut backend) = Backend::for_host() else { return };
            for job in job_receiver {
                let is_large = job.graph.nodes.len() > LARGE_GRAPH_NODE_COUNT;
                if result_sender.send(backend.compile_job(job)).is_err() {
                    return;
                }
                if is_large {
                    backend.release_memory();
                    #[cfg(target_env = "gnu")]
                    // SAFETY: `malloc_trim` has no preconditions.
                    unsafe {
                        libc::malloc_trim(0)
                    };
                }
            }
        };
        std::thread::Builder::new().name("gantry-jit".into()).stack_size(STACK_SIZE).spawn(worker_loop).ok()?;
        // SAFETY: `count_fork` only increments an atomic, which is async-signal-safe.
        unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        Some(Worker { job_sender, result_receiver, fork_count_at_spawn: FORK_COUNT.load(Ordering::Relaxed) })
    }

    /// Queues `job`, or returns it if the thread has terminated.
    pub fn submit_job(&self, job: CompileJob) -> Option<CompileJob> {
        self.job_sender.send(job).err().map(|send_error| send_error.0)
    }

    pub fn take_finished_job(&self) -> Option<CompileOutput> {
        self.result_receiver.try_recv().ok()
    }

    /// Returns whether the process has forked since `spawn`, so that the thread exists only in an ancestor process.
    pub fn is_orphaned_by_fork(&self) -> bool {
        self.fork_count_at_spawn != FORK_COUNT.load(Ordering::Relaxed)
    }
}
