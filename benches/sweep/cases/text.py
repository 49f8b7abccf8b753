"""`str`, `bytes`, `bytearray`, `memoryview` and formatting."""

from .data import TEXT

WIDE = TEXT + """
wide = text.replace('w', '€'); wide_words = wide.split(); latin = text.replace('w', 'é')
duplicate = text[:-1] + text[-1]
"""

GROUPS = {
    "str": (WIDE, """
        text.split()
        text.split(' '), text.rsplit(' ')
        lines.splitlines()
        ' '.join(words)
        ''.join(word for word in words)
        text.replace('w1', 'x')
        text.replace(' ', '_')
        text.find('absent'), text.rfind('absent')
        text.count('w1'), text.count(' ')
        text.upper(), text.lower()
        text.title(), text.swapcase(), text.capitalize(), text.casefold()
        text.translate({119: 'x', 32: None})
        text.encode().decode()
        text.isprintable(), text.isascii(), text.islower()
        text == duplicate, text < duplicate, hash(text[1:])
        text * 3, text + text
        text[::-1], text[::2]
        repr(text), repr(lines)
        list(text)
        text.expandtabs(), text.center(n * 9)
        sorted(words)
        [c for c in text if c == 'w']
        [word.strip() for word in words]
        [word.lstrip('w').rstrip('0') for word in words]
        [word.startswith('w1') or word.endswith(('1', '2')) for word in words]
        [word.removeprefix('w').removesuffix('1') for word in words]
        [word.partition('1') for word in words]
        [word.split('1') for word in words]
        [word.replace('1', 'one') for word in words]
        [word.find('1') + word.count('2') + word.index('w') for word in words]
        ['12' in word for word in words]
        [word.upper().lower() for word in words]
        [word.isdigit() or word.isalpha() or word.isspace() or word.isalnum() for word in words]
        [word.isidentifier() for word in words]
        [word.ljust(9).zfill(12) for word in words]
        [word.encode().decode('utf-8') for word in words]
        [word + '.' + word for word in words]
        ['.'.join((word, word)) for word in words]
        [repr(word) for word in words]
        [chr(ord(word[-1]) + 1) for word in words]
        [text[i:i + 3] for i in range(n)]
        s = ''⏎for word in words: s += word
        s = ''⏎for word in words: s += word; s[-1]
    """),
    "wide str": (WIDE, """
        wide.split()
        ' '.join(wide_words)
        wide.replace('€1', 'x')
        wide.find('absent'), wide.count('€1')
        wide.upper(), latin.upper(), latin.lower()
        wide.translate({8364: 'x'})
        wide.encode().decode()
        wide.encode('utf-16').decode('utf-16')
        latin.encode('latin-1').decode('latin-1')
        latin.encode('cp1252').decode('cp1252')
        wide.encode('ascii', 'replace'), wide.encode('unicode_escape')
        repr(wide), ascii(wide)
        wide[::-1]
        list(wide), list(latin)
        [wide[i] for i in range(n)]
        [latin[i] for i in items]
        [wide[i:i + 3] for i in range(n)]
        [wide.find(' ', i) for i in range(n)]
        [wide.startswith('€', i) for i in range(n)]
        [word.strip('€').isdigit() for word in wide_words]
        s = ''⏎for word in wide_words: s += word
        s = ''⏎for word in wide_words: s += word; s[len(s) // 2]
    """),
    "format": (TEXT, """
        [f'<{word}>' for word in words]
        [f'{i}, {i}' for i in items]
        [f'{word:>8}' for word in words]
        [f'{word!r}' for word in words]
        [f'{i:05d} {i:x} {i:,}' for i in items]
        [f'{x:.2f}' for x in floats]
        [f'{x:e} {x:g}' for x in floats]
        [f'{x}' for x in floats]
        ['%s=%d' % (i, i) for i in items]
        ['%s' % word for word in words]
        ['%.3f %5d' % (x, 3) for x in floats]
        ['%(a)s' % {'a': word} for word in words]
        ['{} {}'.format(word, 1) for word in words]
        ['{a:>9} {0.real}'.format(1, a=word) for word in words]
        [format(i, 'b') + hex(i) + bin(i) for i in items]
        [t'{word} {1:>3}'.interpolations for word in words]
        repr(items), repr(words)
        repr(dict(zip(words, floats)))
    """),
    "bytes": (TEXT + "parts = data.split(); view = memoryview(data); codes = list(data)", """
        data.split(), data.split(b' ')
        b','.join(parts)
        data.replace(b'w1', b'x')
        data.find(b'absent'), data.count(b'w1')
        data.upper(), data.translate(bytes(range(256)))
        data.hex()
        bytes.fromhex(data.hex())
        bytes(codes), bytearray(codes)
        list(data), sum(data)
        repr(data)
        data[::-1], data * 3, hash(data[1:])
        [data[i] for i in items]
        [data[i:i + 3] for i in items]
        [part.strip(b'w').startswith(b'1') for part in parts]
        [b'%s=%d' % (part, 1) for part in parts]
        [part + part for part in parts]
        s = b''⏎for part in parts[:10_000]: s += part
        b = bytearray()⏎for i in range(n): b.append(i & 255)
        b = bytearray()⏎for part in parts: b += part
        b = bytearray()⏎for part in parts: b.extend(part)
        b = bytearray(n)⏎for i in items: b[i] = 1
        b = bytearray(data)⏎for i in items: b[i:i + 2] = b'ab'
        b = bytearray(data)⏎for i in range(n): del b[:1]
        sum(view[::2]), view.tolist()
        view.tobytes(), view == data
        [view[i] for i in items]
        [bytes(view[i:i + 4]) for i in items]
        [memoryview(part) for part in parts]
    """),
}
