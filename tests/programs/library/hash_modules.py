"""The classes of the per-family hash modules, `_hmac`, and the algorithms that only `hashlib.new` provides."""
import _blake2
import _hashlib
import _hmac
import _md5
import _sha1
import _sha2
import _sha3
import hashlib
import hmac
import inspect

for name in "ripemd160", "RMD160", "sm3", "md5-sha1", "SHA2-256":
    state = hashlib.new(name, b"abc")
    print(state.name, state.block_size, state.hexdigest(), hmac.digest(b"key", b"abc", name).hex()[:16])

for constructor in _md5.md5, _sha1.sha1, _sha2.sha224, _sha2.sha512, _sha3.sha3_256, _blake2.blake2s:
    state = constructor(b"a").copy()
    state.update(b"bc")
    print(type(state), isinstance(state, _hashlib.HASH), state.hexdigest()[:16])
print(inspect.signature(_md5.md5), inspect.signature(_blake2.blake2s), inspect.signature(_hmac.new))

shake = _sha3.shake_128(b"abc")
print(shake.hexdigest(length=5), shake._rate_bits, shake._capacity_bits, shake._suffix)

mac = _hmac.new(b"key", digestmod="sha256")
mac.update(msg=b"abc")
print(mac.name, mac.copy().digest() == _hmac.compute_sha256(b"key", b"abc") == hmac.digest(b"key", b"abc", "sha256"))
print(_hmac.compute_blake2b_32(b"key", b"abc").hex(), _hmac.compute_digest(b"key", b"abc", "md5").hex())

for call in lambda: _hmac.new(b"", b"", "shake_128"), lambda: _hmac.new(b""), _md5.MD5Type, lambda: shake.digest(-1):
    try:
        call()
    except (TypeError, ValueError) as error:
        print(repr(error))
