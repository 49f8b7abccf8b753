"""Highlight generated Python, C, JavaScript and SQL listings as HTML and ANSI with Pygments."""

import zlib
from string import Template

from pygments import highlight
from pygments.formatters import HtmlFormatter, Terminal256Formatter
from pygments.lexers import get_lexer_by_name

LISTING_COUNT = 68
seed = 37
NAMES = "total index buffer node value count result item cursor limit weight offset".split()
SNIPPETS = {
    "python": '@cached\ndef $a(self, $b, *, $c=$n):\n    """Return the $b."""\n'
    "    for i in range(len($b)):  # scan the $c\n        if $b[i] >= 0x$n and not self.$c:\n"
    "            yield f'{i:>4} {$c!r}\\n', {'$a': $n.5}\n",
    "c": "#define MAX_$a $n\n/* Update the $b. */\nstatic int $a(struct $b *p, size_t $c) {\n"
    '    while ($c-- > ${n}u) { p->$b[$c] ^= 0x$n; }\n    return printf("%d\\n", p->$c);\n}\n',
    "javascript": "export async function $a($b, { $c = $n } = {}) {\n  // fetch the $b\n"
    "  const found = await $b.filter((v) => /^$c\\d+/i.test(v) && v.length < $n);\n"
    "  return found ?? new Error('no $a');\n}\n",
    "sql": "-- monthly $a\nSELECT t.$a, SUM(u.$b) AS s FROM ${c}s t JOIN users u ON u.id = t.id\n"
    "WHERE t.$c BETWEEN 1 AND $n AND u.name LIKE '%$b%' GROUP BY 1 ORDER BY s DESC;\n",
}


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def generate_name():
    return f"{NAMES[get_random_int(len(NAMES))]}_{get_random_int(100)}"


def generate_listing(snippet):
    return "\n".join(
        snippet.substitute(a=generate_name(), b=generate_name(), c=generate_name(), n=get_random_int(9999))
        for _ in range(25)
    )


def main():
    formatters = [HtmlFormatter(linenos="table"), Terminal256Formatter(style="monokai")]
    for language, snippet in SNIPPETS.items():
        lexer = get_lexer_by_name(language)
        size = crc = 0
        for number in range(LISTING_COUNT):
            output = highlight(generate_listing(Template(snippet)), lexer, formatters[number % 2])
            size, crc = size + len(output), zlib.crc32(output.encode(), crc)
        print(language, "chars", size, "crc32", crc)


if __name__ == "__main__":
    main()
