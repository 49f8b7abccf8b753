"""Parses and rewrites log lines with str methods, slices and f-strings."""

LINES = [
    f"2026-03-{index % 28 + 1:02} {('INFO', 'WARN', 'ERROR')[index % 3]} user=user{index % 97} "
    f"path=/api/v1/item/{index} ms={index % 311}"
    for index in range(4000)
]


def parse_line(line):
    date, level, rest = line.split(" ", 2)
    fields = {}
    for pair in rest.split():
        key, _, value = pair.partition("=")
        fields[key] = int(value) if value.isdigit() else value
    return date, level.lower(), fields


def run():
    total = 0
    for _ in range(15):
        output = []
        for line in LINES:
            date, level, fields = parse_line(line)
            if fields["path"].startswith("/api/") and not level.endswith("o"):
                output.append(f"{date[5:].replace('-', '/')} {level:>6} {fields['user']!r} {fields['ms'] / 1000:.2f}s")
        total += len("\n".join(output))
    return total


print(run())
