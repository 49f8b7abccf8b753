"""Megamorphic sites and constant dict keys see every change to classes, objects and dicts."""


class Node:
    weight = 1

    def __init__(self, value):
        self.value = value

    def get_cost(self):
        return self.value * self.weight


CLASSES = [type(f"Node{index}", (Node,), {"weight": index} if index % 2 else {}) for index in range(20)]
NODES = [CLASSES[index % 20](index) for index in range(60)]


def sum_costs():
    total = 0
    for _ in range(40):
        for node in NODES:
            try:
                total += node.get_cost() + bool(node) + isinstance(node, CLASSES[3]) + (1 if node else 0)
            except AttributeError:
                total -= 1000
    return total


def raise_missing(self):
    raise AttributeError


for change in [
    lambda: None,
    lambda: None,
    lambda: setattr(Node, "weight", 7),
    lambda: setattr(CLASSES[4], "weight", property(lambda self: 100)),
    lambda: setattr(CLASSES[5], "get_cost", classmethod(lambda cls: 3)),
    lambda: setattr(NODES[6], "get_cost", lambda: 55),
    lambda: vars(NODES[7]).update(value=9, weight=2),
    lambda: vars(NODES[7]).update(get_cost=lambda: 66),
    lambda: delattr(NODES[8], "value"),
    lambda: setattr(CLASSES[9], "__bool__", lambda self: False),
    lambda: setattr(CLASSES[10], "__bases__", (CLASSES[3],)),
    lambda: setattr(NODES[11], "__class__", CLASSES[3]),
    lambda: setattr(CLASSES[12], "get_cost", property(raise_missing)),
]:
    change()
    print(sum_costs())


class Record:
    status = -1


class CollidingKey:
    def __hash__(self):
        return hash("status")

    def __eq__(self, other):
        return other == "status"


def update_all(records, mappings):
    total = 0
    for step in range(1500):
        for record in records:
            total += record.status
            record.status = step
        for mapping in mappings:
            total += mapping.get("status", 5)
            mapping["status"] = step
    return total


records = [Record() for _ in range(3)]
mappings = [vars(records[0]), {"other": 1, "status": 2}, dict.fromkeys(range(20))]
vars(records[1]).update(first=1, second=2)
for change in [
    lambda: None,
    lambda: [mapping.pop("status") for mapping in mappings],
    lambda: [mapping.clear() for mapping in mappings],
    lambda: setattr(records[1], "__dict__", {"".join(["sta", "tus"]): 8}),
    lambda: delattr(records[0], "__dict__"),
    lambda: mappings.append(globals()),
    lambda: mappings.append({CollidingKey(): 4}),
]:
    change()
    print(update_all(records, mappings), globals().get("status"), [len(mapping) < 3 for mapping in mappings])


def count_members(container, keys):
    return sum(key in container for _ in range(700) for key in keys)


keys = [1, "a", (1, "a"), Node, None, records[2]]
for extra_key in [2, 1.0, (1.0, "a"), True, CollidingKey(), (CollidingKey(),), float("nan")]:
    keys.append(extra_key)
    members = [1, (1, "a"), Node, "status", ("status",), records[2]]
    print(count_members(set(members), keys), count_members(dict.fromkeys(members), keys))
