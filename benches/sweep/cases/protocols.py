"""The object protocols, classes, exceptions, generators and the heap."""

from .data import NUMBERS

CLASSES = NUMBERS + """
import abc, collections.abc, contextlib, copy, dataclasses, enum, gc, types, typing, weakref
class A:
    def __init__(self, x=1): self.x = x
    def __add__(self, other): return NotImplemented
    def __radd__(self, other): return other
    def __neg__(self): return self
    def __lt__(self, other): return self.x < other.x
    def __eq__(self, other): return self.x == other.x
    def __hash__(self): return self.x
    def __len__(self): return 3
    def __index__(self): return 0
    def __repr__(self): return 'A'
    def __getitem__(self, i): return (1, 2, 3)[i]
    def __setitem__(self, i, value): pass
    def __call__(self, *args, **kwargs): return args
    def __enter__(self): pass
    def __exit__(self, *args): return True
    y = property(lambda self: self.x)
    get_class = classmethod(lambda cls: cls)
class B(A):
    def __init__(self, x): super().__init__(x)
class Lazy:
    def __getattr__(self, name): return name
    def __setattr__(self, name, value): object.__setattr__(self, name, value)
class Countdown:
    def __init__(self, count): self.remaining = count
    def __iter__(self): return self
    def __next__(self):
        if not self.remaining: raise StopIteration
        self.remaining -= 1
        return self.remaining
@typing.runtime_checkable
class HasX(typing.Protocol): x: int
@dataclasses.dataclass(order=True, frozen=True)
class Record: x: int; y: str = ''
class Color(enum.IntFlag): RED = 1; GREEN = 2
def raise_at_depth(depth):
    if depth: raise_at_depth(depth - 1)
    raise ValueError(depth)
def yield_forever():
    while True: yield
def delegate_to(source): yield from source
async def return_one(): return 1
async def await_each(): return [await return_one() for _ in items]
async def generate_items():
    for i in items: yield i
async def collect_items(): return [i async for i in generate_items()]
def run_coroutine(coroutine):
    with contextlib.suppress(StopIteration): coroutine.send(None)
@contextlib.contextmanager
def enter_context(): yield
objects = [A(i) for i in items]; sample_objects = objects[:len(sample)]; lazy = Lazy()
names = [f'a{i % 20}' for i in items]
"""

GROUPS = {
    "protocols": (CLASSES, """
        [isinstance(a, int | str | A) for a in objects]
        [issubclass(type(a), (int, A)) for a in objects]
        [isinstance(a, collections.abc.Mapping) for a in objects]
        [isinstance(a, HasX) for a in sample_objects]
        [a(1, k=2) for a in objects]
        arguments, keywords = (1, 2), {'k': 2}⏎[a(*arguments, **keywords) for a in objects]
        [1 + -a for a in objects]
        sorted(sample_objects)
        set(objects)
        [int(a) + len(a) + bool(a) for a in objects]
        [f'{a} {a!r}' for a in objects]
        [2 in a for a in objects]
        for a in objects: a[0] = a[1]
        [(a.y, a.get_class()) for a in objects]
        [lazy.absent for _ in items]
        for i in items: lazy.x = i
        [getattr(a, 'absent', None) or hasattr(a, 'x') for a in objects]
        a = A()⏎for name in names: setattr(a, name, 1); getattr(a, name)
        [vars(A(i)) for i in items]
        [dir(a) for a in sample_objects[:len(sample) // 10 + 1]]
        [B(i) for i in items]
        list(Countdown(n))
        [list(Countdown(1)) for _ in items]
        for a in objects:⏎    match a:⏎        case [_] | {'k': _} | A(x=0): pass
        for a in objects:⏎    with a: pass
        for _ in sample:⏎    with enter_context(): pass
    """),
    "control": (CLASSES, """
        for a in objects:⏎    with a: raise KeyError
        for i in items:⏎    try: {}[i]⏎    except KeyError: pass
        for a in objects:⏎    try: a.absent⏎    except AttributeError: pass
        for i in items:⏎    try: int('x')⏎    except ValueError as error: str(error)
        for i in sample:⏎    try: raise_at_depth(9)⏎    except ValueError: pass
        for i in sample:⏎    try: raise ExceptionGroup('', [KeyError()])⏎    except* KeyError: pass
        sum(x for a in objects for x in a)
        g = yield_forever(); next(g)⏎for i in items: g.send(i)
        for i in items: g = yield_forever(); next(g); g.close()
        list(delegate_to(delegate_to(delegate_to(items))))
        run_coroutine(await_each())
        run_coroutine(collect_items())
        [lambda: i for i in items]
    """),
    "classes": (CLASSES, """
        [type('C', (A,), {})() for _ in sample]
        for _ in sample:⏎    class C(abc.ABC):⏎        def f(self): pass
        for i in sample: B.counter = i; sample_objects[0].y
        [Record(i) == Record(i, 'a') for i in items]
        [dataclasses.asdict(dataclasses.replace(Record(i), x=1)) for i in sample]
        [Color(1) | Color.GREEN for _ in sample]
        [(list[int], typing.Optional[A]) for _ in items]
        [types.SimpleNamespace(x=i).x for i in items]
        [copy.copy(a) for a in sample_objects]
        copy.deepcopy([{'a': [i]} for i in sample])
        [weakref.ref(a)() for a in objects]
        table = weakref.WeakKeyDictionary()⏎for a in sample_objects: table[a] = 1
    """),
    "heap": (CLASSES + "live = [{'key': [A(i), str(i)]} for i in range(5 * n)]", """
        [A([i]) for i in range(n)]
        for i in items: live[i]['key'] = [A(i), str(i)]
        node = None⏎for i in items: node = (node, [i])
        for i in items: a = A(); a.x = a
        gc.collect()
    """),
}
