"""The ISO 2022 encodings: escape sequences, incremental state, streams, error handlers and their use by `email`."""

import codecs
import email
import email.policy
import io
from email.message import EmailMessage

SAMPLES = {
    "iso2022_jp": "日本語 ¥1\nの文",
    "iso2022_jp_1": "丂と é\n文",
    "iso2022_jp_2": "한们 é\n日本",
    "iso2022_jp_ext": "ｶﾅと丂\n文",
    "iso2022_kr": "한글 a\n문서",
}

for name, text in SAMPLES.items():
    data = text.encode(name)
    print(name, data, data.decode(name) == text)
    encoder, decoder = codecs.getincrementalencoder(name)(), codecs.getincrementaldecoder(name)()
    print([encoder.encode(character) for character in text], encoder.getstate(), encoder.encode("", True))
    chunks = []
    for byte in data:
        state = decoder.getstate()
        decoder = codecs.getincrementaldecoder(name)()
        decoder.setstate(state)
        chunks.append(decoder.decode(bytes([byte])))
    print("".join(chunks) == text, decoder.getstate())
    stream = io.BytesIO()
    codecs.getwriter(name)(stream).writelines(text)
    reader = codecs.getreader(name)(io.BytesIO(data))
    print(stream.getvalue(), [reader.readline(), reader.read(1), reader.read()])

file = io.TextIOWrapper(io.BytesIO(), "iso2022_jp")
file.write("日本語\nの文\n")
file.seek(0)
print(file.read(2))
position = file.tell()
print(file.readlines(), file.seek(position) == position, file.readlines())

for data in b"\x1b.A\x1bNi\x1b.F\x1bNa", b"\x1b&@\x1b$B0!", b"\x1b[m", b"\x1b$B0!\x7f!0", b"a\xff", b"\x1b(Z", b"\x1b$":
    print(ascii(data.decode("iso2022_jp_2", "replace")))
    try:
        data.decode("iso2022_jp")
    except UnicodeDecodeError as error:
        print(error)

codecs.register_error("geta", lambda error: ("〓", error.end))
for errors in "strict", "ignore", "replace", "xmlcharrefreplace", "geta":
    try:
        print("日😀本".encode("iso2022_jp", errors))
    except UnicodeEncodeError as error:
        print(error)

for charset in "shift_jis", "euc-jp", "iso-2022-jp":
    message = EmailMessage()
    message.set_content("日本語の文\n", charset=charset)
    data = message.as_bytes()
    print(data, email.message_from_bytes(data, policy=email.policy.default).get_content())
