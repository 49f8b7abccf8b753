"""Checksums of every byte sequence and every character of each multibyte encoding."""

import codecs
import io
import zlib

ENCODINGS = """
    shift_jis cp932 euc_jp shift_jis_2004 shift_jisx0213 euc_jis_2004 euc_jisx0213 gbk gb2312 gb18030 hz cp949
    euc_kr johab big5 cp950 big5hkscs iso2022_jp_2 iso2022_jp_3 iso2022_jp_2004
""".split()


def interleave_bytes(*columns):
    data = bytearray(len(columns) * len(columns[0]))
    for index, column in enumerate(columns):
        data[index :: len(columns)] = column
    return bytes(data)


LEAD_BYTES = b"".join(bytes([byte]) * 0x100 for byte in range(0x100))
TRAIL_BYTES = bytes(range(0x100)) * 0x100
ZEROS = bytes(0x10000)
CHARACTERS = "".join(
    interleave_bytes(TRAIL_BYTES, LEAD_BYTES, bytes([plane]) * 0x10000, ZEROS).decode("utf-32-le", "surrogatepass")
    for plane in (0, 2)
)
SEQUENCES = interleave_bytes(LEAD_BYTES, TRAIL_BYTES, ZEROS)[3 * 0x8000 :]
THREE_BYTE_SEQUENCES = interleave_bytes(b"\x8f" * 0x10000, LEAD_BYTES, TRAIL_BYTES, ZEROS)[4 * 0xA000 :]

for encoding in ENCODINGS:
    text = (SEQUENCES + (THREE_BYTE_SEQUENCES if encoding.startswith("euc_j") else b"")).decode(encoding, "replace")
    data = CHARACTERS.encode(encoding, "ignore")
    print(encoding, zlib.crc32(text.encode()), zlib.crc32(data), zlib.crc32(data.decode(encoding, "replace").encode()))

for encoding, text in ("euc_jis_2004", "か\u309aか"), ("iso2022_jp_3", "æ\u0300æ"), ("big5hkscs", "Ê\u0304Ê"):
    encoder = codecs.getincrementalencoder(encoding)()
    print([(encoder.encode(character), encoder.getstate()) for character in text], encoder.encode("", True))

for encoding, text in (
    ("shift_jis", "日本語\nの文"),
    ("euc_jp", "丂と語\n文"),
    ("gb18030", "中😀\n€ä"),
    ("cp949", "한\n글"),
    ("euc_kr", "똠\n똠"),
    ("johab", "ㄱ한\n漢"),
    ("hz", "~中\n文"),
):
    data = text.encode(encoding)
    print(data, list(codecs.iterdecode([bytes([byte]) for byte in data], encoding)))
    reader = codecs.getreader(encoding)(io.BytesIO(data))
    print(reader.readline(), reader.read(1), io.TextIOWrapper(io.BytesIO(data), encoding).readlines())
    for convert in data[:-1].decode, b"\x81\x20".decode, "\ud800\ud801".encode:
        try:
            convert(encoding)
        except UnicodeError as error:
            print(error)

exec("# coding: shift_jis\nprint('表示')".encode("shift_jis"))
