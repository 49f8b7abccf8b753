"""The native `ZoneInfo`, on TZif files that the program writes, so that it needs no time zone database."""
import io
import pickle
import struct
import tempfile
import zoneinfo
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo


def encode_zone(rule, transitions=(), types=((0, False),)):
    """Returns a TZif file. `transitions` has (instant, type index) pairs, and `types` has (offset, is_dst) pairs."""
    header = struct.Struct(">5s15x6l")
    return b"".join([
        header.pack(b"TZif2", 0, 0, 0, 0, 0, 0),
        header.pack(b"TZif2", 0, 0, 0, len(transitions), len(types), 3 * len(types)),
        *(struct.pack(">q", instant) for instant, _ in transitions),
        bytes(index for _, index in transitions),
        *(struct.pack(">lbb", *fields, 3 * index) for index, fields in enumerate(types)),
        *(b"T%d\0" % index for index in range(len(types))),
        f"\n{rule}\n".encode(),
    ])


def print_transitions(zone, *instants):
    """Prints the local times around each of `instants`, and checks that they convert back."""
    for instant in instants:
        utc_times = [instant + timedelta(minutes=minutes) for minutes in (-1, 0, 59, 60)]
        local_times = [utc_time.astimezone(zone) for utc_time in utc_times]
        assert [local_time.astimezone(UTC) for local_time in local_times] == utc_times
        print(*(f"{local:%H:%M%z %Z}/{local.fold}/{local.dst().total_seconds():g}" for local in local_times))


class Timestamp(datetime):
    pass


types = [(-17762, False), (-18000, False), (-14400, True)]
data = encode_zone("EST5EDT,M3.2.0,M11.1.0", [(0, 1), (864000, 2), (1728000, 1)], types)
zone = ZoneInfo.from_file(io.BytesIO(data), key="Test")
print_transitions(zone, *(datetime.fromtimestamp(seconds, UTC) for seconds in (0, 864000, 1728000)))
print_transitions(zone, datetime(2030, 3, 10, 7, tzinfo=UTC), Timestamp(2030, 11, 3, 6, tzinfo=UTC))
print([str(datetime(2030, 3, 10, 2, 30, fold=fold, tzinfo=zone)) for fold in (0, 1)], repr(zone), zone.utcoffset(None))

negative_dst = ZoneInfo.from_file(io.BytesIO(encode_zone("IST-1GMT0,M10.5.0,M3.5.0/1")))
print_transitions(negative_dst, datetime(2030, 3, 31, 1, tzinfo=UTC), datetime(2030, 10, 27, 1, tzinfo=UTC))

for rule in "<+03>-3<+04>,J60/0,J300/25", "AAA3BBB,59/0,300/-1", "AAA3BBB,J59/0,J300":
    zone = ZoneInfo.from_file(io.BytesIO(encode_zone(rule)))
    days = [datetime(year, 2, 26, 12) + timedelta(days) for year in (2031, 2032) for days in range(6)]
    print(*(zone.tzname(day) for day in days))

for rule in "EST", "EST5EDT", "EST5EDT,M13.1.0,J1", "EST5EDT,J1,J2x", "5":
    try:
        ZoneInfo.from_file(io.BytesIO(encode_zone(rule)))
    except ValueError as error:
        print(error)

with tempfile.TemporaryDirectory() as directory:
    with open(f"{directory}/Fixed", "wb") as file:
        file.write(encode_zone("", types=[(3600, False)]))
    zoneinfo.reset_tzpath([directory])
    fixed = ZoneInfo("Fixed")
    constructor, arguments = fixed.__reduce__()
    print(time(tzinfo=fixed).utcoffset(), type(constructor).__name__, arguments)
    print(pickle.loads(pickle.dumps(fixed)) is fixed, ZoneInfo.no_cache("Fixed") is fixed)
    subclass = type("Subclass", (ZoneInfo,), {})
    print(repr(subclass("Fixed")), subclass("Fixed") is subclass("Fixed"))
    ZoneInfo.clear_cache(only_keys=["Fixed"])
    print(ZoneInfo("Fixed") is fixed)
