"""Compiled code that represents characters as code points still handles non-ASCII text."""


def classify_characters(text):
    results = []
    for index, character in enumerate(text):
        other = text[-1 - index]
        results.append((
            character.isdigit(), character.isspace(), other.isupper(), other.isidentifier(), character in "aé{~\0",
            character == "a", "A" <= other <= "Z", character < other, character == "ab", chr(ord(other) ^ 1),
        ))  # fmt: skip
    return results, [character for character in text if character.isalpha()]


all_ascii = "".join(map(chr, range(128)))
expected = classify_characters(all_ascii)
print(all(classify_characters(all_ascii) == expected for _ in range(60)))
print([sum(map(bool, column)) for column in zip(*expected[0], strict=True)])
for text in ["", "é٣\u2003Ω", "a\U0001f600Z"]:
    print(classify_characters(text))
