"""Scans that skip runs of deleted entries agree with a list, while entries are added, moved and deleted."""

import random
from collections import OrderedDict

generator = random.Random(1)
mismatch_count = 0
for _ in range(12):
    keys = list(range(80))
    mapping = OrderedDict.fromkeys(keys)
    for new_key in range(80, 160):
        index, operation = generator.randrange(len(keys) + 1), generator.randrange(6)
        if operation == 0 or index == len(keys):
            keys.append(new_key)
            mapping[new_key] = None
        elif operation == 1:
            for key in keys[index : index + 12]:
                del mapping[key]
            del keys[index : index + 12]
        elif operation in (2, 3):
            key = keys.pop(index)
            keys.insert(len(keys) if operation == 2 else 0, key)
            mapping.move_to_end(key, last=operation == 2)
        else:
            mismatch_count += mapping.popitem(last=operation == 4)[0] != keys.pop(-1 if operation == 4 else 0)
        mismatch_count += list(mapping) != keys or list(reversed(mapping)) != keys[::-1]
        mismatch_count += not all(key in mapping for key in keys)
print(mismatch_count)
