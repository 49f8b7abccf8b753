"""Codecs with their error handlers, and the binascii, unicodedata and csv modules."""

import binascii
import codecs
import csv
import io
import unicodedata

text = "a\u00e9\u20ac\U0001f600"
for encoding in ("utf-8", "utf-16-be", "utf-32", "utf-7", "unicode_escape"):
    assert text.encode(encoding).decode(encoding) == text
    print(text.encode(encoding))
for errors in ("ignore", "replace", "backslashreplace", "xmlcharrefreplace", "namereplace"):
    print(text.encode("cp1252", errors))
invalid_utf8 = b"a\xe2\x82b\xff"
assert invalid_utf8.decode("utf-8", "surrogateescape").encode("utf-8", "surrogateescape") == invalid_utf8
codecs.register_error("count", lambda error: (str(error.end - error.start), error.end))
print(invalid_utf8.decode("utf-8", "count"), codecs.utf_8_decode(b"a\xe2\x82"))
try:
    invalid_utf8.decode()
except UnicodeDecodeError as error:
    print(error)

print(binascii.b2a_base64(b"gantry!"), binascii.a2b_base64("Z2F\nudA=="), binascii.crc32(b"abc"))
print(binascii.b2a_qp(b"caf\xe9 \n"), binascii.a2b_uu(binascii.b2a_uu(b"uu")), binascii.crc_hqx(b"abc", 0))
print(unicodedata.name("\u20ac"), unicodedata.numeric("\u00bd"), ascii(unicodedata.normalize("NFKD", "\ufb01\u00e9")))

rows = [["plain", 'say "hi"', "a,b", "two\nlines"], [""], []]
file = io.StringIO(newline="")
csv.writer(file).writerows(rows)
print(repr(file.getvalue()))
file.seek(0)
assert list(csv.reader(file)) == rows
