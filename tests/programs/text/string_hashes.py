"""Hashes of text are SipHash-1-3, with CPython's values under a given PYTHONHASHSEED."""

import os
import subprocess
import sys

SOURCE = r"""
texts = ["", "a", "ab", "abc", "abcdefg", "abcdefgh", "abcdefghijklmno", "abcdefghijklmnop" * 20]
texts += ["é", "ä∑", "a\U0001f600"]
print([hash(text) for text in texts])
print([hash(text.encode()) for text in texts], hash(memoryview(b"abc")))
print(list(set("the quick brown fox jumps over the lazy dog".split())))
"""


def run_with_seed(seed):
    environment = {**os.environ, "PYTHONHASHSEED": seed}
    return subprocess.check_output([sys.executable, "-S", "-c", SOURCE], env=environment, text=True)


print(sys.hash_info)
print(run_with_seed("0"), run_with_seed("42"), sep="")
print(run_with_seed("random") != run_with_seed("random"))

# Texts that differ only in their length or in one byte must not share a cached hash.
texts = {bytes(length) for length in range(20)}
texts |= {bytes(index) + b"\x01" + bytes(length - index) for length in range(20) for index in range(length + 1)}
print(len({hash(text) for text in texts}) == len(texts))
print(all(hash(text) == hash(text.decode()) == hash(sys.intern(text.decode())) for text in texts))
