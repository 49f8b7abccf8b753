"""compression.zstd: streams, options and dictionaries."""

from compression import zstd

DATA = b"".join(b"%d = %d\n" % (index % 13, index * index % 97) for index in range(6000))


def show_error(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        print(type(error).__name__, error)


compressor = zstd.ZstdCompressor(
    options={zstd.CompressionParameter.checksum_flag: 1, zstd.CompressionParameter.strategy: 0}
)
compressor.set_pledged_input_size(len(DATA))
frame = compressor.compress(DATA[:100], compressor.FLUSH_BLOCK) + compressor.compress(DATA[100:]) + compressor.flush()
print(zstd.get_frame_info(frame), zstd.get_frame_size(frame + b"x") == len(frame), compressor.last_mode)

decompressor = zstd.ZstdDecompressor()
start = decompressor.decompress(frame + b"rest", 10)
print(start, decompressor.needs_input, start + decompressor.decompress(b"") == DATA, decompressor.unused_data)
show_error(decompressor.decompress, b"")
show_error(zstd.decompress, frame[:-1] + bytes([frame[-1] ^ 1]))
show_error(zstd.compress, b"", 99)
show_error(zstd.compress, b"", options={zstd.CompressionParameter.strategy: 10})
show_error(zstd.compress, b"", options={zstd.DecompressionParameter.window_log_max: 20})
show_error(zstd.compress, b"", 1, {})
show_error(zstd.decompress, frame, options={7: 1})
show_error(zstd.ZstdDict, b"short")

compressor.set_pledged_input_size(1)
show_error(compressor.compress, b"ab", compressor.CONTINUE)
show_error(compressor.flush)
print(zstd.decompress(compressor.compress(b"ab", compressor.FLUSH_FRAME)))

samples = [DATA[index : index + 200] for index in range(0, 20000, 200)]
dictionary = zstd.finalize_dict(zstd.train_dict(samples, 1024), samples, 2048, 3)
for usage in "as_digested_dict", "as_undigested_dict", "as_prefix":
    # The streams outlive their dictionaries.
    compressor = zstd.ZstdCompressor(zstd_dict=getattr(zstd.ZstdDict(dictionary.dict_content), usage))
    decompressor = zstd.ZstdDecompressor(getattr(zstd.ZstdDict(dictionary.dict_content), usage))
    frame = compressor.compress(DATA, compressor.FLUSH_FRAME)
    print(usage, zstd.get_frame_info(frame).dictionary_id == dictionary.dict_id, decompressor.decompress(frame) == DATA)
