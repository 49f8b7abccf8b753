"""`_uuid` generates distinct, ordered version 1 UUIDs for the current time."""
import _uuid
import time
import uuid

UNIX_EPOCH_TICKS = 0x01B21DD213814000

values = [uuid.UUID(bytes=_uuid.generate_time_safe()[0]) for _ in range(200)]
print({(value.version, value.variant) for value in values}, len(set(values)))
print([value.time for value in values] == sorted(value.time for value in values))
print(abs((values[0].time - UNIX_EPOCH_TICKS) / 1e7 - time.time()) < 86400)
print(uuid.uuid1().is_safe is not uuid.SafeUUID.unknown)
