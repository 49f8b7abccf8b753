"""After random graph mutations, nodes reachable in a model of node ids are intact, and the others are collected."""

import gc
import weakref
from random import Random

rng = Random(3)
edges, references = {}, {}


class Node:
    def __init__(self):
        self.node_id = len(edges)
        self.label = f"node {self.node_id}" * (self.node_id % 5)
        self.field, self.items, self.table = None, [None], {}
        edges[self.node_id], references[self.node_id] = [None] * 3, weakref.ref(self)

    def get_links(self):
        return [self.field, self.items[-1], self.table.get("link")]

    def set_link(self, slot, target):
        edges[self.node_id][slot] = target and target.node_id
        if slot == 0:
            self.field = target
        elif slot == 1:
            self.items[-1] = None
            self.items.append(target)
        else:
            self.table["link"] = target


def pick_reachable_node():
    node = rng.choice(roots)
    for _ in range(rng.randrange(6)):
        node = rng.choice(node.get_links()) or node
    return node


def mutate_graph():
    for _ in range(400):
        target = rng.choice([Node, Node, Node, pick_reachable_node, pick_reachable_node, lambda: None])()
        pick_reachable_node().set_link(rng.randrange(3), target)
        bytes(rng.randrange(3000))


def check_reachable():
    visited, worklist = set(), [root.node_id for root in roots]
    while worklist:
        node_id = worklist.pop()
        if node_id is not None and node_id not in visited:
            visited.add(node_id)
            node = references[node_id]()
            assert node.label == f"node {node_id}" * (node_id % 5)
            assert [link and link.node_id for link in node.get_links()] == edges[node_id]
            worklist += edges[node_id]
    return visited


roots = [Node() for _ in range(20)]
for _ in range(8):
    mutate_graph()
    reachable = check_reachable()
    gc.collect()
    assert {node_id for node_id, reference in references.items() if reference()} == reachable == check_reachable()
    print(len(edges), len(reachable))
