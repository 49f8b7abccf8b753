"""The clock by which the profiler's test programs measure themselves."""

import resource


def get_cpu_time():
    """Returns this thread's CPU time as of the last tick or context switch.

    `time.thread_time` also runs the scheduler. On a loaded machine, a loop that calls it is preempted just before each
    tick, and can go unsampled for a long time.
    """
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_utime + usage.ru_stime
