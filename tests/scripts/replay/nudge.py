"""`nudge.py FILE` adds 0.001 to the first float of each launch's arguments, as docs/replay.md lays
a record out. Its results then look like those of a device that rounds differently."""

import struct
import sys
from pathlib import Path


def checksum(contents):
    whole = len(contents) // 8
    value = 0
    for word in (*struct.unpack_from(f"<{whole}Q", contents), *contents[8 * whole :]):
        value = ((value + 1) ^ word) * 0x9E3779B97F4A7C15 % 2**64
        value ^= value >> 32
    return value


record = bytearray(Path(sys.argv[1]).read_bytes())
entry = 24
while entry < len(record):
    kind, size = struct.unpack_from("<II", record, entry)
    start = entry + 24
    if kind == 2:
        at = record.index(0, record.index(0, start + 72) + 1) + 1
        struct.pack_into("<f", record, at, struct.unpack_from("<f", record, at)[0] + 0.001)
        struct.pack_into("<Q", record, entry + 16, checksum(record[start : start + size]))
    entry = start + (size + 7) // 8 * 8
Path(sys.argv[1]).write_bytes(record)
