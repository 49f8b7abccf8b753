"""The builtin containers, the builtins that iterate over them, and the containers of native modules."""

from .data import TEXT

GROUPS = {
    "list": (TEXT + "duplicate = items[:]; pairs = list(zip(items, words)); ordered = sorted(items)", """
        sorted(items)
        sorted(ordered), sorted(ordered, reverse=True)
        sorted(items, key=lambda i: -i)
        sorted(pairs)
        [sorted((i, 3, 1)) for i in items]
        items[:], items.copy(), list(items)
        items[::-1], items[::2]
        items + items, items * 2, [0] * n
        items.count(1), -1 in items, items.index(items[-1])
        'absent' in words
        items == duplicate, items < duplicate
        duplicate.reverse(), duplicate.reverse()
        [items[i:i + 3] for i in items]
        [[i] + [i] for i in items]
        [[*pair, 1] for pair in pairs]
        [list(pair) for pair in pairs]
        a = []⏎for i in items: a.append(i)
        a = []⏎for pair in pairs: a.extend(pair)
        a = []⏎for i in items: a += [i]
        a = items[:]⏎while a: a.pop()
        a = items[:20_000]⏎while a: a.pop(0)
        a = []⏎for i in sample: a.insert(0, i)
        a = words[:]⏎for i in range(min(n, 100)): a.insert(n // 2, a.pop(n // 3))
        a = sample[:]⏎for i in sample: a.remove(i)
        a = items[:]⏎for i in items: a[i:i + 2] = (1, 2)
        a = items[:]⏎while a: del a[-2:]
    """),
    "tuple": (TEXT + "item_tuple = tuple(items); pairs = list(zip(items, words)); nested = tuple(pairs)", """
        tuple(items), item_tuple[1:], item_tuple + item_tuple
        hash(item_tuple[1:]), hash(nested[1:])
        [hash(nested) for _ in range(20)]
        item_tuple.count(1), -1 in item_tuple, item_tuple == item_tuple[:-1] + (1,)
        [hash((i, 'a')) for i in items]
        [pair == (1, 'w1') or pair < (5, 'w') for pair in pairs]
        [pair + pair[1:] for pair in pairs]
        [tuple(x for x in pair) for pair in pairs]
        [b for a, *b in pairs]
    """),
    "dict": (TEXT + "table = dict.fromkeys(words, 1); duplicate = dict(table); pairs = list(zip(words, items))", """
        {word: 1 for word in words}
        {i: i for i in items}
        {pair: 1 for pair in pairs}
        dict(pairs), dict.fromkeys(words)
        [table[word] for word in words]
        [table.get(i) for i in items]
        [word in table for word in words]
        list(table), list(table.values()), list(reversed(table))
        list(table.items())
        [value for key, value in table.items()]
        table.copy(), dict(table)
        table | table
        table == duplicate
        table.keys() & duplicate.keys(), table.keys() - words
        [{'a': i, 'b': i, 'c': i} for i in items]
        [dict(a=i, b=i) for i in items]
        small = {'a': 1, 'b': 2}⏎[{**small, 'c': i} for i in items]
        small = {'a': 1, 'b': 2}⏎[small.copy() for i in items]
        d = {}⏎for i in items: d.setdefault(i & 63, []).append(i)
        d = {}⏎for word in words: d.update({word: 1})
        d = table.copy()⏎for word in words: del d[word]
        d = table.copy()⏎while d: d.popitem()
        d = table.copy()⏎for i in range(min(n, 3000)): d[i] = d.pop(next(iter(d)))
    """),
    "set": (TEXT + "odd_set = set(range(1, n, 2)); item_set = set(items); names = set(words)", """
        set(items)
        set(words)
        {(i, i) for i in items}
        item_set & odd_set
        item_set | odd_set
        item_set - odd_set, item_set ^ odd_set
        odd_set <= item_set, item_set == item_set.copy(), odd_set.isdisjoint([-1] * n)
        hash(frozenset(names))
        list(item_set), list(names)
        [i in odd_set for i in items]
        [word in names for word in words]
        [{i, 1} | {2} for i in items]
        [frozenset((i, 1)) for i in items]
        s = set()⏎for i in items: s.add(i)
        s = set()⏎for i in items: s.update((i, 1))
        s = item_set.copy()⏎for i in items: s.discard(i)
        s = item_set.copy()⏎while s: s.pop()
    """),
    "builtins": (TEXT, """
        sum(items), min(items), max(items)
        max(items, key=abs), min(words, key=len)
        any(i < 0 for i in items), all(words)
        list(range(n)), sum(range(n))
        list(zip(items, words))
        list(enumerate(items))
        list(map(abs, items)), list(filter(None, items))
        list(map(lambda i: i, items))
        list(reversed(items))
        [min(i, 5) + max(i, 5, 7) for i in items]
        [range(i)[1:] for i in items], [i in range(9) for i in items]
        [next(iter(words)) for _ in items]
        [slice(i).indices(9) for i in items]
        [eval('1 + i', {'i': i}) for i in sample]
        compile('x = [f(a, b) + 1 for a in c]\\n' * len(sample), '', 'exec')
    """),
    "collections": (TEXT + """
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque, namedtuple
import array, bisect, heapq
Point = namedtuple('Point', 'x y'); points = [Point(i, i) for i in items]; queue = deque(items); ordered = sorted(items)
ordered_dict = OrderedDict.fromkeys(items); numbers = array.array('q', items); pairs = list(zip(items, words))
""", """
        deque(items), deque(items, 9)
        list(queue), -1 in queue, queue.copy()
        for i in items: queue.append(queue.popleft())
        for i in items: queue.rotate(1); queue[0]
        q = deque()⏎for i in items: q.appendleft(i)⏎while q: q.pop()
        [deque() for _ in items]
        Counter(words).most_common(3)
        d = defaultdict(int)⏎for word in words: d[word] += 1
        OrderedDict(pairs), list(ordered_dict.items())
        for i in items: ordered_dict.move_to_end(i)
        for i in items: ordered_dict.move_to_end(i, last=False)
        for i in items: ordered_dict[ordered_dict.popitem(last=False)[0]] = 1
        chain = ChainMap({}, ordered_dict)⏎[chain[i] for i in sample]
        [Point(i, y=i) for i in items]
        [point.x + point.y for point in points]
        [point._replace(x=1)._asdict() for point in points[:len(sample)]]
        h = items[:]; heapq.heapify(h)⏎while h: heapq.heappop(h)
        h = []⏎for pair in pairs: heapq.heappush(h, pair)⏎while h: heapq.heappop(h)
        heapq.nsmallest(5, floats), list(heapq.merge(ordered, ordered))
        [bisect.bisect(ordered, i) for i in items]
        a = []⏎for i in sample: bisect.insort(a, i)
        array.array('q', items), array.array('d', floats)
        numbers.tolist(), sum(numbers)
        numbers.tobytes(), numbers[1:], numbers == numbers, numbers.count(1)
        for i in items: numbers[i] = numbers[i] + 1
        a = array.array('i')⏎for i in items: a.append(i)
    """),
}
