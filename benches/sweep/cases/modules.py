"""The native modules other than numbers and containers, and the library code that depends on them."""

from .data import RECORDS, TEXT

GROUPS = {
    "itertools": (TEXT + "from itertools import *; import functools, operator; pairs = list(zip(items, words))", """
        list(chain(items, items)), list(chain.from_iterable(pairs))
        list(islice(count(), n)), list(islice(cycle(sample), n)), list(repeat(1, n))
        list(accumulate(items))
        list(product(sample, range(20)))
        list(islice(permutations(range(12), 6), n)), list(islice(combinations(range(30), 6), n))
        [list(group) for _, group in groupby(items, bool)]
        list(zip_longest(items, sample)), list(pairwise(items)), list(batched(items, 3))
        list(compress(items, items)), list(takewhile(bool, words)), list(filterfalse(None, items))
        list(starmap(operator.mul, zip(items, items)))
        list(zip(*tee(items)))
        functools.reduce(operator.add, items)
        list(map(functools.lru_cache(128)(abs), items))
        cached = functools.cache(max)⏎[cached(i & 7, 2) for i in items]
        bound = functools.partial(lambda a, b, c: a, 1, c=2)⏎[bound(i) for i in items]
        sorted(sample, key=functools.cmp_to_key(operator.sub))
        list(map(operator.itemgetter(1), pairs)), list(map(operator.attrgetter('real'), items))
        list(map(operator.methodcaller('upper'), words))
    """),
    "re": (TEXT + r"""
import re; token = re.compile(r'(?P<name>[a-z]+)(?P<number>\d+)|(?P<space>\s+)'); wide = text.replace(' ', '€')
""", r"""
        re.findall(r'w(\d+)', text)
        re.findall(r'\b\w+\b', wide)
        re.sub(r'\d', '', text)
        re.sub(r'(w)(\d)', r'\2\1', text)
        re.sub(r'\d+', lambda match: match[0], text)
        re.split(r'\s+', text)
        re.search('absent', text), re.search('[xyz]', text)
        re.search('(?i)absent', text)
        re.search('cat|dog|bird', text)
        re.search(r'\d+\.\d+', text)
        re.findall(r'(?m)^w.*?1$', lines)
        re.match(r'(?:\w+ ?)*$', text)
        re.match(r'(?:[^"\\]|\\.)*', text)
        re.findall(r'(?<=w)(\d)\1(?! )', text)
        [match.lastgroup for match in token.finditer(text)]
        [token.match(word).group('number') for word in words]
        [token.match(word).groupdict() for word in words]
        [token.match(wide, i) for i in range(n)]
        [token.fullmatch(word).span() for word in words]
        [token.sub('x', word) for word in words]
        [re.escape(word) for word in words]
        re.purge(); [re.compile(f'a{i}[b-d]+(e|f)') for i in sample[:len(sample) // 10 + 1]]
    """),
    "serial": (RECORDS + """
import ast, csv, io, json, marshal, pickle, struct, tokenize, tomllib, xml.etree.ElementTree as xml
class Point:
    def __init__(self, x): self.x, self.y = x, 'y'
points = [Point(i) for i in sample]; rows = [list(record.values())[:3] for record in records]
as_json = json.dumps(records); pickled = pickle.dumps(records); pickled_points = pickle.dumps(points)
as_csv = [f'{i},"a b",{word}' for i, word in zip(items, words)]; layout = struct.Struct('<ihd')
as_xml = '<a>' + '<b c="d">text</b>' * len(sample) + '</a>'; tree = xml.fromstring(as_xml)
source = 'x = f(a, b) + 1\\n' * len(sample)
""", """
        json.dumps(records)
        json.dumps(records, indent=2, sort_keys=True)
        json.dumps([words, items, floats, lines])
        [json.dumps(record) for record in records]
        json.loads(as_json)
        [json.loads('{"a": [1, 2.5, "b"]}') for _ in sample]
        pickle.dumps(records)
        pickle.loads(pickled)
        pickle.dumps(points)
        pickle.loads(pickled_points)
        [pickle.loads(pickle.dumps(record)) for record in records]
        marshal.loads(marshal.dumps(records))
        list(csv.reader(as_csv))
        csv.writer(io.StringIO()).writerows(rows)
        [struct.unpack('<i', struct.pack('<i', i)) for i in items]
        [layout.unpack_from(layout.pack(i, 1, 2.0)) for i in items]
        struct.unpack(f'{n}q', struct.pack(f'{n}q', *items))
        xml.fromstring(as_xml)
        xml.tostring(tree), tree.findall('b')
        tomllib.loads('[[a]]\\nb = "c"\\n' * len(sample))
        ast.parse(source)
        list(tokenize.generate_tokens(io.StringIO(source).readline))
    """),
    "binary": (TEXT + """
import base64, binascii, bz2, codecs, hashlib, hmac, unicodedata, uuid, zlib
compressed = zlib.compress(data); encoded = base64.b64encode(data); parts = data.split()
accents = text.replace('w', 'é')
""", """
        base64.b64encode(data)
        base64.b64decode(encoded)
        binascii.unhexlify(binascii.hexlify(data))
        zlib.crc32(data), zlib.adler32(data)
        zlib.compress(data)
        zlib.decompress(compressed)
        bz2.decompress(bz2.compress(data[:n]))
        hashlib.md5(data).digest()
        hashlib.sha1(data).digest()
        hashlib.sha256(data).digest()
        hashlib.sha512(data).digest()
        hashlib.sha3_256(data).digest()
        hashlib.blake2b(data).digest()
        [hashlib.sha256(part).hexdigest() for part in parts]
        hmac.digest(b'key', data, 'sha256'), hashlib.pbkdf2_hmac('sha256', b'key', b'salt', len(sample))
        [codecs.decode(part, 'ascii') for part in parts]
        unicodedata.normalize('NFC', unicodedata.normalize('NFD', accents))
        unicodedata.normalize('NFKC', text), unicodedata.normalize('NFC', accents)
        [unicodedata.category(c) + unicodedata.east_asian_width(c) for c in accents[:n]]
        [str(uuid.UUID(int=i)) for i in sample]
    """),
    "time": (TEXT + """
import time; from datetime import UTC, date, datetime, timedelta
start = datetime(2020, 1, 2, 3, 4, 5); moments = [start + timedelta(hours=i) for i in items]
sample_datetimes = moments[:len(sample)]
timestamps = [value.isoformat() for value in moments]
""", """
        [datetime(2020, 1, 2, 3, i % 60) for i in items]
        [start + timedelta(days=i) - start for i in items]
        [value.isoformat() for value in moments]
        [datetime.fromisoformat(timestamp) for timestamp in timestamps]
        [value.strftime('%Y-%m-%d %H:%M') for value in sample_datetimes]
        [datetime.strptime('2020-01-02', '%Y-%m-%d') for _ in sample]
        [value.replace(hour=1).date().weekday() + value.year for value in moments]
        [datetime.fromtimestamp(i, UTC).timestamp() for i in items]
        [datetime.now() for _ in items]
        sorted(moments), set(moments)
        [time.monotonic() + time.time() for _ in items]
        [time.strftime('%H', time.localtime(i)) for i in sample]
    """),
    "io": (TEXT + """
import io, mmap, os, pathlib, tempfile
directory = tempfile.TemporaryDirectory(); path = os.path.join(directory.name, 'file')
pathlib.Path(path).write_text(lines)
parts = data.split(); mapped = mmap.mmap(-1, len(data)); null = os.open(os.devnull, os.O_WRONLY)
""", """
        f = io.StringIO()⏎for word in words: f.write(word)⏎f.getvalue()
        list(io.StringIO(lines))
        f = io.BytesIO()⏎for part in parts: f.write(part)⏎f.getvalue()
        f = io.BytesIO(data)⏎while f.read(4): pass
        with open(os.devnull, 'w') as f:⏎    for word in words: print(word, 1, file=f)
        with open(os.devnull, 'w') as f:⏎    for word in words: f.write(word)
        with open(os.devnull, 'wb') as f:⏎    for part in parts: f.write(part)
        with open(path) as f: f.read()
        with open(path) as f: list(f)
        with open(path, 'rb') as f: list(f)
        with open(path, 'rb') as f:⏎    while f.read(4): pass
        for _ in sample: open(path).close()
        [os.stat(path).st_size for _ in sample]
        [os.listdir(directory.name) + list(os.scandir(directory.name)) for _ in sample]
        [os.write(null, b'a') for _ in sample]
        [os.path.normpath(os.path.join('a', '..', word)) for word in words]
        [(pathlib.PurePath('a') / 'b.c').suffix for _ in sample]
        [os.environ.get('ABSENT') for _ in sample]
        mapped[:] = data; [mapped[i] for i in items], mapped.find(b'absent', 0)
    """),
    "system": (TEXT + """
import asyncio, contextvars, logging, io, queue, select, socket, sys, threading, warnings
lock = threading.Lock(); reentrant_lock = threading.RLock(); local = threading.local()
variable = contextvars.ContextVar('v')
left, right = socket.socketpair(); logger = logging.Logger('log'); logger.addHandler(logging.NullHandler())
warnings.simplefilter('ignore')
async def yield_once(): await asyncio.sleep(0)
async def gather_tasks(): await asyncio.gather(*[yield_once() for _ in sample])
loop = asyncio.new_event_loop()
""", """
        for _ in items:⏎    with lock, reentrant_lock: pass
        for i in items: local.x = i; local.x
        q = queue.SimpleQueue()⏎for i in items: q.put(i); q.get()
        q = queue.Queue()⏎for i in sample: q.put(i); q.get()
        for _ in range(n // 500 + 1): t = threading.Thread(); t.start(); t.join()
        for i in items: variable.reset(variable.set(i)); variable.get(0)
        [contextvars.copy_context().run(int) for _ in items]
        for _ in sample: left.send(b'a'); select.select([right], [], []); right.recv(1)
        loop.run_until_complete(gather_tasks())
        for i in sample: logger.info('%d', i)
        for _ in sample: warnings.warn('old')
        [sys._getframe().f_code.co_name for _ in items]
        [sys.intern(word) for word in words]
        for _ in items: import os.path
        for _ in items: from os import path
    """),
}
