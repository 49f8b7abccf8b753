"""Render HTML invoices with Jinja2 inheritance, macros, filters and autoescaping."""

import zlib
from collections import namedtuple

from jinja2 import DictLoader, Environment

INVOICE_COUNT = 3000
seed = 23
WORDS = "bolt <nut> washer R&D gear 'spring' valve café bracket hinge rivet shaft".split()
Line = namedtuple("Line", "name group quantity cents tags")
TEMPLATES = {
    "base.html": """<html><title>{% block title %}Shop{% endblock %}</title>
<body>{% block body %}{% endblock %}{% include "footer.html" %}</body></html>""",
    "footer.html": "<p>{{ customer.note | wordwrap(30) | indent(2) | default('-', true) }}</p>",
    "macros.html": """{% macro money(cents, unit="EUR") -%}
{{ "%d.%02d" | format(cents // 100, cents % 100) }} {{ unit }}{%- endmacro %}
{% macro cell(kind) %}<td{{ {"class": kind} | xmlattr }}>{{ caller() }}</td>{% endmacro %}""",
    "invoice.html": """{% extends "base.html" %}{% import "macros.html" as ui %}
{% block title %}{{ super() }}: {{ customer.name | title }} #{{ number }}{% endblock %}
{% block body %}{% set total = namespace(cents=0) %}
{% for group, members in lines | groupby("group") %}<h2>{{ group | upper }}</h2><table>
{% for line in members | sort(attribute="name") %}<tr class="{{ loop.cycle('odd', 'even') }}">
<td>{{ loop.index }}/{{ loop.length }} {{ line.name | truncate(24) }}</td>
{% call ui.cell("bulk" if line.quantity > 20 else "unit") %}{{ ui.money(line.cents) }}{% endcall %}
<td>{{ line.tags | unique | map("capitalize") | join(", ") }}</td></tr>
{% set total.cents = total.cents + line.quantity * line.cents %}{% endfor %}</table>{% endfor %}
<b>{{ ui.money(total.cents) }}, {{ lines | selectattr("quantity", "odd") | list | length }} odd</b>
{% endblock %}""",
}


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def generate_words(count):
    return [WORDS[get_random_int(len(WORDS))] for _ in range(count)]


def main():
    template = Environment(loader=DictLoader(TEMPLATES), autoescape=True).get_template("invoice.html")
    size = crc = 0
    for number in range(INVOICE_COUNT):
        lines = [
            Line(
                " ".join(generate_words(1 + get_random_int(5))),
                WORDS[get_random_int(4)],
                1 + get_random_int(40),
                get_random_int(90000),
                generate_words(3),
            )
            for _ in range(8 + get_random_int(20))
        ]
        customer = {"name": " ".join(generate_words(2)), "note": " ".join(generate_words(get_random_int(14)))}
        page = template.render(number=number, customer=customer, lines=lines)
        size, crc = size + len(page), zlib.crc32(page.encode(), crc)
    print("invoices", INVOICE_COUNT, "chars", size)
    print("last total", page.split("<b>")[1].split("</b>")[0])
    print("crc32", crc)


if __name__ == "__main__":
    main()
