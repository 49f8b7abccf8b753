"""Data-flow analysis to a fixed point, on frozensets, sorted keys and a heap."""

import heapq

BLOCK_COUNT = 400
SUCCESSORS = [[(index + 1) % BLOCK_COUNT, index * 7 % BLOCK_COUNT] for index in range(BLOCK_COUNT)]
USES = [frozenset((index * k) % 61 for k in (1, 3, 5)) for index in range(BLOCK_COUNT)]
DEFINITIONS = [frozenset((index + k) % 61 for k in range(0, 60, 4)) for index in range(BLOCK_COUNT)]
PREDECESSORS = [
    [source for source in range(BLOCK_COUNT) if index in SUCCESSORS[source]] for index in range(BLOCK_COUNT)
]


def compute_liveness():
    live = [frozenset()] * BLOCK_COUNT
    worklist = [(-index, index) for index in range(BLOCK_COUNT)]
    heapq.heapify(worklist)
    while worklist:
        _, block = heapq.heappop(worklist)
        live_in = USES[block] | (frozenset().union(*(live[s] for s in SUCCESSORS[block])) - DEFINITIONS[block])
        if live_in != live[block]:
            live[block] = live_in
            for predecessor in PREDECESSORS[block]:
                heapq.heappush(worklist, (-predecessor, predecessor))
    return live


def run():
    return sum(len(names) + sorted(names, key=lambda name: -name)[0] for _ in range(12) for names in compute_liveness())


print(run())
