"""Hash functions produce the standard digests, and compressed streams decompress incrementally."""

import bz2
import hashlib
import hmac
import zlib

DATA = b"".join(b"%d bottles\n" % (n * n % 97) for n in range(5000))

for name in sorted(hashlib.algorithms_guaranteed):
    prefix_hash = hashlib.new(name, DATA[:100])
    full_hash = prefix_hash.copy()
    full_hash.update(DATA[100:])
    length = () if full_hash.digest_size else (8,)
    assert prefix_hash.digest(*length) != full_hash.digest(*length) == hashlib.new(name, DATA).digest(*length)
    print(full_hash.name, full_hash.block_size, full_hash.hexdigest(*length)[:16])
print(hashlib.blake2b(b"x", digest_size=8, key=b"k", salt=b"s").hexdigest(), hmac.digest(DATA, b"m", "md5").hex())
print(hashlib.pbkdf2_hmac("sha1", b"p", b"s", 3, 25).hex(), hashlib.scrypt(b"p", salt=b"s", n=4, r=1, p=1)[:8].hex())

compressed = zlib.compress(DATA)
print(zlib.crc32(compressed), zlib.adler32(DATA), zlib.crc32(bz2.compress(DATA)))
stream, tail, chunks = zlib.decompressobj(), compressed + b"extra", []
while not stream.eof:
    chunks.append(stream.decompress(tail, 1000))
    tail = stream.unconsumed_tail
assert b"".join(chunks) == DATA and stream.unused_data == b"extra"
stream = bz2.BZ2Decompressor()
assert stream.decompress(bz2.compress(DATA) + b"extra", 10) == DATA[:10] and not stream.needs_input
assert stream.decompress(b"") == DATA[10:] and stream.unused_data == b"extra"
for corrupt_data in (compressed[:-5], b"junk"):
    try:
        zlib.decompress(corrupt_data)
    except zlib.error as error:
        print(error)
