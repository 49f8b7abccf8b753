"""Random operations on strings of every character width match the same operations on lists of code points."""

from random import Random

ALPHABETS = [[97, 98], [97, 0xE9], [97, 0x20AC, 0x1F600], [0, 0xD800, 0xDC00, 0xFFFF, 0x10000]]
rng = Random(1)
pool = [("", [])]


def generate_string(length):
    codes = rng.choices(rng.choice(ALPHABETS), k=length)
    return "".join(map(chr, codes)), codes


def apply_random_operation():
    (text, codes), (other, other_codes) = rng.choice(pool), generate_string(rng.randrange(1, 3))
    start, stop = (rng.randint(-len(codes) - 2, len(codes) + 2) for _ in range(2))
    match_indices = [
        index for index in range(len(codes)) if codes[index : index + len(other_codes)] == other_codes
    ] or [-1]
    assert (text.find(other), text.rfind(other)) == (match_indices[0], match_indices[-1])
    assert (text < other, text == other) == (codes < other_codes, codes == other_codes)
    assert other.join(text.split(other)) == text
    if -len(codes) <= start < len(codes):
        assert ord(text[start]) == codes[start]
    match rng.randrange(5):
        case 0:
            stride = rng.choice([1, 1, -1, 2, -3])
            return text[start:stop:stride], codes[start:stop:stride]
        case 1:
            return generate_string(rng.randrange(150))
        case 2:
            return (text * 2)[:200], (codes * 2)[:200]
    # The shorter string stays in the pool, and appending to its shared buffer must not change it.
    text += other
    return text, codes + other_codes


for _ in range(1500):
    text, codes = apply_random_operation()
    assert list(map(ord, text)) == codes and len(text) == len(codes)
    assert hash(text) == hash("".join(map(chr, codes)))
    assert text.isascii() == all(code < 128 for code in codes)
    pool = [*pool[-5:], (text, codes)]
print([len(text) for text, _ in pool])
