"""HMAC and PBKDF2 over every hash function, and one hash or compressor shared by several threads."""

import bz2
import hashlib
import hmac
import lzma
import threading
import zlib

NAMES = "md5 sha1 sha224 sha256 sha384 sha512 sha3_224 sha3_256 sha3_384 sha3_512 blake2b blake2s"
for name in NAMES.split():
    digests = [hmac.digest(key, b"message", name) for key in (b"", b"key", b"k" * 200)]
    digests.append(hashlib.pbkdf2_hmac(name, b"password", b"salt", 3, 70))
    print(name, [digest[-6:].hex() for digest in digests])

CHUNK = bytes(range(256)) * 40


def call_from_threads(function):
    def call_repeatedly():
        for _ in range(5):
            results.append(function(CHUNK))

    results = []
    threads = [threading.Thread(target=call_repeatedly) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


shared_hash = hashlib.sha256()
call_from_threads(shared_hash.update)
print(shared_hash.digest() == hashlib.sha256(CHUNK * 15).digest())
compressors = {zlib: zlib.compressobj(), bz2: bz2.BZ2Compressor(1), lzma: lzma.LZMACompressor(preset=0)}
for module, compressor in compressors.items():
    # Only the header is ready before the flush, so the order of the results does not matter.
    compressed = b"".join(call_from_threads(compressor.compress)) + compressor.flush()
    print(module.__name__, module.decompress(compressed) == CHUNK * 15)
