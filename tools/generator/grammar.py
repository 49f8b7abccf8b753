"""The templates that programs are generated from.

`$x` expands to an expression of kind `x`, and `@x` to a variable of that kind. Kinds keep most operations from
raising, so that code tiers up; `EVENTS` and `ATYPICAL_ARGUMENTS` then violate them.

A float variable may hold an int, so `/ 1` keeps repeated products from growing without bound.

No template may depend on object addresses, on the identity of numbers or on when an object is finalized.
"""


def split_table(text: str) -> list[str]:
    """Splits `text` into templates at newlines and at ` ¦ `."""
    return [cell.strip() for line in text.strip().splitlines() for cell in line.split(" ¦ ")]


VARIABLES = {"i": "abc", "f": "xy", "o": "pq", "s": "s", "t": "t", "v": "v"}

LEAVES = {
    "i": split_table("0 ¦ 1 ¦ 2 ¦ 3 ¦ 7 ¦ (-1) ¦ (-5) ¦ 255 ¦ GLOBAL_INT ¦ STEP ¦ @o.n ¦ $e"),
    "e": split_table("""
        2147483647 ¦ 4294967296 ¦ 9007199254740993 ¦ 2305843009213693951 ¦ 4611686018427387903 ¦ 4611686018427387890
        (-4611686018427387904) ¦ 1000003 ¦ 64 ¦ 100 ¦ True
    """),
    "f": split_table("""
        0.5 ¦ 1.0 ¦ (-2.25) ¦ 0.0 ¦ (-0.0) ¦ 3.5 ¦ 1e38 ¦ 1e-39 ¦ 9007199254740992.0 ¦ GLOBAL_FLOAT ¦ @o.w
    """),
    "o": split_table("GLOBAL_OBJECT ¦ Vec(@i, @f) ¦ Sub(@i)"),
    "s": split_table("SHARED ¦ [@i, 2, 3] ¦ (@i, @i, 1)"),
    "t": split_table("'k' ¦ 'abc' ¦ 'né€'"),
    "v": split_table("None ¦ @i ¦ @f ¦ @o ¦ @s ¦ @t"),
    "b": split_table("(@i < @i) ¦ (@i & 1) ¦ (@f > @f) ¦ (STEP > $n) ¦ (@i % 3 == 0) ¦ $r"),
    "g": split_table("range($k) ¦ @s ¦ yield_range(@i)"),
    # r: a condition that is true rarely or at late steps. n: a step number. k: a small count. c: a class or union.
    "r": split_table("(STEP == $n) ¦ (STEP > $n) ¦ (STEP % 13 == 12) ¦ (STEP > $n and @i & 1) ¦ (@i % 11 == 10)"),
    "n": [str(step) for step in range(5, 28, 2)],
    "k": split_table("1 ¦ 2 ¦ 3 ¦ 4 ¦ 5"),
    "c": split_table("""
        int ¦ Vec ¦ Sub ¦ KIND ¦ int | float ¦ Sub | Dynamic | None ¦ (str, (list, tuple)) ¦ (bool, Sibling | float)
        Base
    """),
}

EXPRESSIONS = {
    "i": split_table("""
        ($i + $i) ¦ ($i + $i) ¦ ($i - $i) ¦ ($i * $i) ¦ ($i // ($i | 1)) ¦ ($i % ($i | 1)) ¦ ($i // $k) ¦ ($i % $k)
        ($i % -$k) ¦ ($i // -$k) ¦ ($i & $i) ¦ ($i | $i) ¦ ($i ^ $i) ¦ ($i << ($i & 7)) ¦ ($i >> ($i & 127))
        (($i & 255) << ($i & 63)) ¦ (($i & 4294967295) * ($i & 4294967295)) ¦ ($i ** 2) ¦ (-$i) ¦ (~$i) ¦ (+$i)
        abs($i) ¦ min($i, $i) ¦ max($i, $i) ¦ divmod($i, $i | 1)[$i & 1] ¦ hash($i + 0) ¦ int($f % 1e19) ¦ int($b)
        ($i + ($i < $i)) ¦ (($i > $i) & ($i != $i)) ¦ ($i if $b else $i) ¦ ($i or $i) ¦ ($i and $i) ¦ (@i := $i % 1000)
        $o.n ¦ $o.n ¦ $o.doubled ¦ $o.scale ¦ $o.get() ¦ $o.get($i) ¦ $o.get(extra=$i) ¦ $o.halve($i) ¦ Base.get($o)
        call_function($o.get) ¦ abs($o) ¦ len($o) ¦ $o[$i % 3] ¦ $o($i) ¦ $o($i, $i, delta=$i) ¦ getattr($o, 'tag', $i)
        getattr($o, 'n') ¦ Slots($i).n ¦ len($s) ¦ $s[0] ¦ $s[-1] ¦ $s[$i % 3] ¦ $s[$i % 3 - 3] ¦ $s[$o]
        ($i, $i)[$i & 1] ¦ len($t) ¦ ord($t[0]) ¦ ord($t[-1]) ¦ TABLE.get($i & 3, $i) ¦ TABLE[$i & 1] ¦ TABLE.get($t, 0)
        len(TABLE) ¦ DefaultDict(k=$i)[$t] ¦ {'k': $i, 'j': $i}['k'] ¦ BYTES[$i & 3] ¦ INT64S[$i & 3] ¦ VIEW[$i & 7]
        b'a\\xffc'[$i % 3] ¦ add($i) ¦ add($i, $i) ¦ add(right=$i, left=$i) ¦ add($i, delta=$i) ¦ add(*($i, $i))
        add(*$s[:2]) ¦ add($i, **{'delta': $i}) ¦ wrapped_add($i, $i) ¦ wrapped_add($i, delta=$i)
        wrap_function(subtract)($i) ¦ (add if $b else subtract)($i, $i) ¦ pack_args($i, $v)[0][0]
        pack_args(k=$i)[1]['k'] ¦ advance_counter() ¦ make_counter($i)($i) ¦ (lambda z=$i: z + @i)()
        call_function(lambda: @i) ¦ check_divisor($i, 17) ¦ sum_recursively($i & 3, $i) ¦ tick_event()
        ($i + tick_event() + $i) ¦ log_value($i) ¦ get_position() ¦ run_coroutine(await_increments($i)) ¦ sum($g)
        sum($g, $i) ¦ max($g, default=0) ¦ next(iter($g), $i) ¦ next(yield_range($i | 1)) ¦ next(yield_range($i), $i)
        len(set($g)) ¦ sum($i for z in $g) ¦ len(range($i & 7, $i & 15, $k)) ¦ Pair($i, $v).left
        Pair(right=$i, left=$v)[1] ¦ min($g, default=$i) ¦ int($o) ¦ int($i) ¦ TABLE.setdefault($i & 3, 4)
        translate_error($i | 8) ¦ VARIANTS[$i % 12].get() ¦ VARIANTS[$i % 12].scale ¦ vars($o).get('n', $i)
        getattr(VARIANTS[$i % 12], 'tag', $i) ¦ getattr($o, f'{@t}', $i) ¦ TABLE.get('k', $i)
        TABLE.get(($i & 1, $t), 0)
        TABLE.pop($i & 2 | 8, $i) ¦ ord($t[$i % 3 - 1]) ¦ len(dict(zip($g, $g))) ¦ len(repr($v))
    """),
    "f": split_table("""
        ($f + $f) ¦ ($f - $f) ¦ ($f * ($f / 1)) ¦ ($f / ($f or 2.0)) ¦ ($f + $i) ¦ ($i * $f) ¦ ($i / ($i | 1))
        ($f // 1.5)
        ($f % -2.5) ¦ ($f % ($f or 1.0)) ¦ ($f % 9.0) ** 2 ¦ abs($f) ** 0.5 ¦ (-$f) ¦ abs($f) ¦ float($i) ¦ float($f)
        float($o) ¦ min($f, $f) ¦ max($f, $f) ¦ max($f, $i) ¦ sqrt(abs($f)) ¦ math.sin($f % 7.0) ¦ math.cos($i & 7)
        ($f if $b else $f) ¦ ($f if $b else $i) ¦ (NAN if $r else $f) ¦ ($f or $f) ¦ ($f + $b) ¦ $o.w ¦ $o.w
        add($f, $f) ¦ DOUBLES[$i & 3] ¦ sum(z * $f for z in $g) ¦ sum(($f if z & 1 else z) for z in $g) ¦ log_value($f)
        ($f, $f)[$i & 1]
    """),
    "b": split_table("""
        ($i < $i) ¦ ($i == $i) ¦ ($i >= $i) ¦ ($i <= $i < $i) ¦ ($f < $f) ¦ ($f >= $f) ¦ ($f != $f) ¦ ($f == $i)
        ($i <= $f) ¦ (not $f < $f) ¦ (not $v) ¦ ($b and $b) ¦ ($b or $b) ¦ bool($v) ¦ bool($o) ¦ ($o < $o) ¦ ($o > $o)
        ($o == $o) ¦ ($o != $v) ¦ ($v == $v) ¦ ($o is $o) ¦ (@o is @o) ¦ ($v is None) ¦ ($b is True) ¦ ($t == $t)
        ($t < $t) ¦ ($t in ('k', 'abc')) ¦ ($v in (1, 2, 3)) ¦ ($i in $s) ¦ ($i not in ($i, $i)) ¦ ($i in $o)
        (@f in [@f, 1.0]) ¦ ($i in TABLE) ¦ ($i in {1, 2, 7}) ¦ ($i in $g) ¦ (($i, $i) < ($i, $i))
        (($i, $v) == ($i, $v)) ¦ isinstance($v, $c) ¦ isinstance($o, $c) ¦ issubclass(type($v), $c)
        (type($v) is Vec) ¦ (type($i) is int) ¦ hasattr($v, 'tag') ¦ any($g) ¦ all($g) ¦ any(z > $i for z in $g)
        all($b for z in $g) ¦ $r
    """),
    "o": split_table("""
        Vec($i, $f) ¦ Vec($i, $f) ¦ Vec(w=$f) ¦ Sub($i) ¦ Dynamic($i) ¦ Sibling($i, $f) ¦ ($o + $o) ¦ ($o + $o)
        ($o - $o) ¦ ($o + $f) ¦ ($i + Vec($i)) ¦ ($o * $i) ¦ ($i * $o) ¦ (-$o) ¦ $o.increment() ¦ $o.create($i)
        Sub.create($i) ¦ type($o)($i) ¦ ($o if $b else $o) ¦ ($o or $o) ¦ min($o, $o) ¦ ($o, $o)[$i & 1] ¦ log_value($o)
        (@o := $o) ¦ (log_value(@o) if $r else @o) ¦ call_function(lambda: @o) ¦ sum((Vec(z) for z in $g), $o)
        pack_args($o, k=$o)[1]['k'] ¦ VARIANTS[$i % 12]
    """),
    "s": split_table("""
        [$i, $i, $i] ¦ ($i, $i, $i) ¦ [*$g, $i, 1, 2][:5] ¦ (list($g) + [1, 2, 3])[:5] ¦ (tuple($g) + (4, 5, 6))[:4]
        $s[::-1] ¦ $s[:3] ¦ [z + $i for z in $s] ¦ sorted($s) ¦ pack_args($i, $i, $i)[0] ¦ ($s if $b else $s)
        log_value($s)
    """),
    "t": split_table("""
        ($t + $t)[:6] ¦ $t[$i & 0] ¦ $t[-1] ¦ $t[::-1] ¦ str($i)[:5] ¦ f'{@i}{@f}'[:8] ¦ ($t if $b else $t)
        type($v).__name__ ¦ chr($i & 255) ¦ str($t) ¦ repr($o)[:6] ¦ ''.join(str(z & 7) for z in $g)[:4] + 'k'
    """),
    "v": split_table("""
        $i ¦ $f ¦ $o ¦ $s ¦ $t ¦ $b ¦ ($v if $b else $v) ¦ ($v if $r else $i) ¦ ($i, $f) ¦ [$o, $f] ¦ {'k': $i}
        Slots($i) ¦ pack_args($i, k=$o) ¦ get_local('@i') ¦ get_local('@o') ¦ get_local('@f')
        (get_local('@o') if $r else None) ¦ (get_local('@s') if $r else 0) ¦ list(enumerate($g)) ¦ list(zip($g, $g))
        {z: $i for z in $g} ¦ slice($i, $i) ¦ range($i & 7) ¦ Pair($i, $o) ¦ tuple(TABLE) ¦ list(TABLE.items())
    """),
    "g": split_table("""
        range($i & 3) ¦ range($k, -1, -1) ¦ range(a, a + $k) ¦ range(b, b - 5, -2) ¦ reversed(range($k)) ¦ $s
        reversed($s) ¦ iter($s) ¦ yield_range($i) ¦ chain_iterables($g, $g) ¦ Countdown($i) ¦ $o ¦ (z + @i for z in $g)
        (z for z in $g if z & 1) ¦ (check_divisor(z, 13) for z in $g) ¦ (z + tick_event() for z in $g) ¦ map(add, $g)
        (z + u for z in $g for u in range(2)) ¦ (z - u for z, u in zip($g, $g)) ¦ (z + u for z, u in enumerate($g, $i))
        TABLE.values() ¦ BYTES ¦ map(subtract, $g, $g) ¦ filter(None, $g) ¦ map(ord, $t) ¦ Pair($i, $i)
        delegate_items($i & 3, $g)
    """),
}

# `%` reduces the assigned value by a modulus, so that products stay small. `...` is a block; `,,,` is a loop body.
STATEMENTS = split_table("""
    @i = %$i ¦ @i = %$i ¦ @i = %$i ¦ @i += %$i ¦ @i -= 1 ¦ @i ^= %$i ¦ @f = $f ¦ @f = $f ¦ @f += $f ¦ @f *= $f / 1
    @o = $o ¦ @o = $o ¦ @o += $o ¦ @s = $s ¦ @t = $t ¦ @t += $t[0] * (len(@t) < 9) ¦ @v = $v ¦ @v = $v
    @i, @i = @i, %$i ¦ @o, @o = @o, @o ¦ @f, @o = $f, $o ¦ @i, @i, *_ = $s ¦ @i, @i = divmod(%$i, 7) ¦ @o.n = %$i
    @o.n += 1 ¦ @o.w = $f ¦ @o.w += $f ¦ @o.doubled = %$i ¦ @o.tag = %$i ¦ @o[$k] = %$i ¦ @o[0] += 1
    setattr(@o, 'n', %$i) ¦ @o.increment(%$i) ¦ GLOBAL_OBJECT.n = %$i ¦ GLOBAL_INT = %$i ¦ GLOBAL_OBJECT = $o
    ESCAPED = $v ¦ log_value($v)
    tick_event() ¦ SHARED[$i % 3] = %$i ¦ TABLE[$i & 3] = %$i ¦ BYTES[$i & 3] = $i & 255 ¦ INT64S[$i & 3] = $i % 2**63
    DOUBLES[$i & 3] = $f ¦ VIEW[$i & 7] = $i % 33000 ¦ set_local('@i', %$i) ¦ @s = [@i, @i, 0]⏎@s[$i % 3] += 1
    @s = [@i, 1, 2]⏎@s.append(%$i) ¦ if len(SHARED) < 6: SHARED.append(%$i) ¦ if len(SHARED) > 3: @i = SHARED.pop()
    if $r: ESCAPED = @o ¦ if $r: log_value((@o, @s, @f)) ¦ if $r: @i = $e ¦ if $r: @f = NAN
    if $r: set_local('@o', Sub(3)) ¦ if $r: log_value(sorted(locals())) ¦ if $r: raise InjectedError($i) ¦ if $r: $!
    assert not $r, $i ¦ if $r: del v ¦ if $b:⏎... ¦ if $b:⏎...⏎else:⏎... ¦ if $b:⏎...⏎else:⏎... ¦ if $r:⏎...
    if $v:⏎...⏎elif $b:⏎... ¦ for @i in $g:⏎,,, ¦ for @i in $g:⏎,,, ¦ for _ in range($k):⏎,,,
    for @i in $g:⏎,,,⏎else:⏎... ¦ for @i, @i in enumerate($g):⏎,,, ¦ for @i, @i in zip($g, $g):⏎,,,
    for @o in ($o, $o):⏎,,, ¦ for @v in ($v, $v, $v):⏎,,, ¦ for @v, @i in list(TABLE.items()):⏎,,,
    for @t in $t[:3]:⏎,,, ¦ for @v, @i in TABLE.items():⏎,,, ¦ for @v in TABLE:⏎,,, ¦ @i, @o = Pair(%$i, $o)
    for @t in $t:⏎,,, ¦ n# = $k⏎while (n# := n# - 1) >= 0:⏎,,,
    g# = iter($g)⏎for @i in g#:⏎,,,⏎log_value(next(g#, None))
    try:⏎...⏎except InjectedError as e#:⏎    log_value(describe_error(e#))⏎...
    try:⏎...⏎except Exception:⏎...⏎else:⏎... ¦ try:⏎...⏎finally:⏎    @i += 1
    try:⏎    @i = check_divisor(%$i, 3)⏎except InjectedError:⏎... ¦ try:⏎    @i //= $i & 3⏎except ZeroDivisionError:⏎...
    try:⏎    @i = translate_error(%$i)⏎except (InjectedError, KeyError) as e#:⏎    log_value(describe_error(e#))⏎...
    try:⏎...⏎    @i = check_in_finally(%$i, 2)⏎except InjectedError:⏎    log_value(sys.exception().args)⏎...
    TABLE['k'] = %$i ¦ vars(@o)['n'] = %$i
    try:⏎    @i = TABLE[$i & 7]⏎except KeyError:⏎...
    try:⏎    @i = TABLE[@i & 1, 0]⏎except (InjectedError, LookupError):⏎...
    try:⏎    @v = $s[$i % 9 - 4]⏎except IndexError:⏎... ¦ try:⏎    @t = $t[$i & 3]⏎except Exception:⏎...
    try:⏎    @v = $v.tag⏎except AttributeError:⏎... ¦ try:⏎    @v = getattr($o, $t)⏎except AttributeError:⏎...
    g# = iter($g)⏎try:⏎    @i = next(g#)⏎    @i = next(g#)⏎except StopIteration:⏎...
    d# = dict(k=$i, j=$v)⏎d#['k'] += 1⏎...⏎log_value(d#) ¦ d# = dict()⏎d#[$t] = $i⏎log_value(d#)
    def h#(z=$i):⏎    nonlocal a⏎    a += 1⏎    return z + @i⏎...⏎@i = h#() % 1009 ¦ m# = @o.get⏎...⏎@i = m#()
    g# = accumulate_sent(%$i)⏎@i = next(g#, 0)⏎...⏎@i = g#.send(%$i)
    g# = yield_range(%$i)⏎@i = next(g#, 0)⏎if $r: log_value(list(g#))⏎g#.close()
    match $v:⏎    case int(z) if z > 2:⏎    ...⏎    case Sub(c) | Slots(c):⏎    ...⏎    case Vec(n=0) | None:⏎    ...
    match $v:⏎    case [@v, _]:⏎    ...⏎    case [_, *r#]:⏎        log_value(r#)⏎    case {'k': @i}:⏎    ...
    match $o:⏎    case Sibling(@i, @f):⏎    ...⏎    case Vec(1 | 2):⏎    ...⏎    case Base(tag=@i):⏎    ...
    match $i & 3, $t:⏎    case 0, 'k':⏎    ...⏎    case (1 | 2, str()):⏎    ...
""")

# Not used in generators, where a suspended cleanup block would run at an unspecified finalization time.
FUNCTION_STATEMENTS = split_table("""
    try:⏎...⏎finally:⏎... ¦ with Manager($b) as @i:⏎... ¦ if $b: return %$i ¦ if $r: return %$i
    g# = catch_thrown(%$i)⏎try:⏎    @i = next(g#)⏎...⏎\
    @i = g#.throw(InjectedError()) if $b else g#.send(2)⏎finally:⏎    g#.close()
""")
GENERATOR_STATEMENTS = split_table("yield %$i ¦ yield %$i ¦ @v = yield %$i ¦ yield from $g ¦ if $r: return %$i")
LOOP_STATEMENTS = split_table("if $b: break ¦ if $b: continue ¦ if $r: break")

# Each event invalidates an assumption that compiled code may depend on.
EVENTS = split_table("""
    Base.scale = $e ¦ Vec.scale = 2.5 ¦ Sub.scale = 9 ¦ Base.get = lambda self, extra=7: extra ¦ Vec.get = Sibling.get
    Base.get.__defaults__ = (40,) ¦ Base.get.__code__ = Sibling.get.__code__ ¦ Base.halve = staticmethod(abs)
    Base.doubled = property(lambda self: 6, lambda self, value: None) ¦ Base.doubled = 8 ¦ Vec.tag = 12
    Vec.n = property(lambda self: 21, lambda self, value: None) ¦ Vec.__add__ = lambda self, other: NotImplemented
    Vec.__add__ = Vec.__sub__ ¦ Sibling.__radd__ = lambda self, other: Sibling(17)
    Vec.__iadd__ = lambda self, other: self ¦ Vec.__bool__ = lambda self: False ¦ Vec.__len__ = lambda self: True
    Vec.__len__ = lambda self: self.n % 5 - 1 ¦ Vec.__lt__ = lambda self, other: self.n
    Vec.__eq__ = lambda self, other: NotImplemented ¦ Vec.__iter__ = Sub.__iter__
    Vec.__getitem__ = lambda self, index: (4, 5, 6)[index] ¦ Vec.__call__ = lambda self, *args, **kwargs: len(args)
    Vec.__getattr__ = lambda self, name: 14
    Vec.__setattr__ = lambda self, *args: object.__setattr__(self, *log_value(args))
    Sibling.__getattribute__ = lambda self, name: object.__getattribute__(self, 'scale' if name == 'n' else name)
    Base.__init__.__defaults__ = (1, 2) ¦ Vec.__init__ = lambda self, n=1, w=2.0: self.__dict__.update(w=w, n=n)
    Sibling.__new__ = lambda cls, *args, **kwargs: Sub(1) ¦ Vec.__match_args__ = ('scale', 'w')
    Sub.__bases__ = (Sibling,) ¦ Dynamic.__bases__ = (Sub,) ¦ GLOBAL_OBJECT.__class__ = Sibling
    ARG.__class__ = Dynamic
    ARG.__class__ = Sub ¦ ARG.get = lambda extra=0: 33 ¦ ARG.__dict__['n'] = 6
    GLOBAL_OBJECT.__dict__ = {'w': 0.5, 'n': 4}
    ARG.scale = 10 ¦ GLOBAL_OBJECT.n = $e ¦ ARG.w = NAN ¦ ARG.n = 2.5 ¦ Countdown.__next__ = lambda self: next(iter(()))
    add.__defaults__ = ($e,) ¦ add.__kwdefaults__ = {'delta': 50} ¦ add.__kwdefaults__['delta'] = 60
    add.__code__ = subtract.__code__ ¦ globals()['add'] = subtract ¦ wrapped_add.__closure__[0].cell_contents = subtract
    advance_counter.__closure__[0].cell_contents = $e ¦ globals()['advance_counter'] = make_counter(9)
    globals()['GLOBAL_INT'] = $e ¦ globals()['GLOBAL_INT'] = 2.0 ¦ globals()['GLOBAL_FLOAT'] = NAN
    globals()['GLOBAL_FLOAT'] = INF ¦ globals()['GLOBAL_FLOAT'] = 3
    globals()['GLOBAL_OBJECT'] = Sub(4) ¦ globals()['KIND'] = int | Dynamic ¦ globals()['Sibling'] = Dynamic
    globals()['abs'] = lambda value: 2 ¦ globals()['isinstance'] = lambda *args: True ¦ builtins.min = max
    builtins.sum = lambda items, start=0: start ¦ globals()['range'] = lambda *args: [1, 0]
    globals()['yield_range'] = Countdown ¦ math.sin = math.cos ¦ SHARED[1] = 1.5 ¦ SHARED[:] = [$e, 0, 1, 2]
    del SHARED[2:] ¦ globals()['SHARED'] = ListSubclass([3, 2, 1]) ¦ TABLE.pop(1, None) ¦ TABLE[2.0] = 8
    globals()['TABLE'] = DefaultDict() ¦ BYTES[:] = b'abcdef' ¦ INT64S.extend([5] * 40) ¦ DOUBLES[1] = NAN
    VIEW.release() ¦ Pair.left = 5 ¦ Pair.__new__.__defaults__ = (1, 2) ¦ Pair.__getitem__ = lambda self, index: 6
""")

ATYPICAL_ARGUMENTS = {
    "i": split_table("$e ¦ $e + STEP ¦ -$e - STEP ¦ True ¦ 2**64 ¦ IntSubclass(3) ¦ 0 ¦ 1.0 ¦ -STEP"),
    "f": split_table("NAN ¦ INF ¦ -0.0 ¦ 1e300 ¦ 5e-324 ¦ 2 ¦ False ¦ FloatSubclass(1.5)"),
    "o": split_table("""
        Sub(STEP) ¦ Dynamic(STEP) ¦ Sibling(STEP, NAN) ¦ Vec($e) ¦ GLOBAL_OBJECT ¦ Base(1)
        [Vec, Sub, Sibling][STEP % 3](2)
    """),
}

# These have the typical types, so that they pass the type guards and reach the overflow and range checks.
BOUNDARY_ARGUMENTS = {
    "i": split_table("2**62 - 1 ¦ 2**62 - 1 ¦ -(2**62) ¦ -(2**62) ¦ 2**62 - $k ¦ 2**61 ¦ 2**53 + 1 ¦ 2**32 ¦ 0 ¦ -1"),
    "f": split_table("0.0 ¦ -0.0 ¦ 1e38 ¦ -1e-38 ¦ 2.0**62"),
    "o": split_table("Vec(2**62 - 1) ¦ Vec(-(2**62), 1e38) ¦ Vec(0, 0.0) ¦ Vec(-1)"),
}
