"""A journal's files as docs/storage-format.md describes them, read without fanq's own code."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FILE_HEADER, BATCH_HEADER = 64, 40

# n is a number, b is bytes, and a capital is in one of the tables below.
RECORDS = {
    **{1: "nbb", 2: "n", 3: "n", 4: "nbnnnbbQ", 5: "n", 6: "nnnnnbG", 7: "n", 8: "nnnnbnT"},
    **{9: "nbnnLb", 10: "nn", 11: "nnnnS", 12: "nnP", 13: "nb", 14: "bnnnnX", 15: "b"},
    **{16: "Bbbb", 17: "Bbbb", 18: "nn", 19: "nbnn", 20: "n", 21: "n", 22: "nn", 23: "nn"},
    **{24: "C", 25: "nbbbnb", 26: "nb", 27: "nnn", 28: "nnnb", 29: "nnn", 30: "", 31: ""},
}
# The fields that are not one number.
FIELDS = {
    "Q": {6: "b", 7: "bb", 8: "O", 9: "", 10: "b", 12: "nnnnA", 17: "b", 18: "b"}
    | {20: "D", 21: "b", 22: "Y", 23: "b"},
    "Y": {1: "bD", 2: "bD"},
    "C": {1: "b", 3: "b"},
    "O": {2: "b", 3: "b"},
    "A": {6: "b", 7: "b"},
    "G": {1: "b", 4: "bb", 5: "nn"},
    "X": {1: "b", 2: "D", 4: "b", 5: "b", 6: "b"},
}
# What follows a leading number.
CHOICES = {
    "T": {1: "bn"},
    "B": {0: "n", 1: "b"},
    "P": {1: "M"},
    "S": {1: "nn", 2: "n", 5: "n", 6: "n", 7: "n", 12: "n", 13: "n"},
}
LISTS = {"L": "n", "M": "b"}
# D is a list of declared arguments. These have text for a value, and the others a number.
TEXTS = (b"exchange", b"routing-key", b"tag-header")


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def number(self) -> int:
        value = shift = 0
        while True:
            byte, self.at = self.data[self.at], self.at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    def read(self, layout: str) -> list:
        return [self._value(form) for form in layout]

    def _value(self, form: str):
        first = self.number()
        if form == "b":
            self.at += first
            return self.data[self.at - first : self.at]
        if form in CHOICES:
            self.read(CHOICES[form].get(first, ""))
        elif form in LISTS:
            self.read(LISTS[form] * first)
        elif form == "D":
            for _ in range(first):
                name, has_value = self.read("bn")
                self.read(("b" if name.endswith(TEXTS) else "n") * has_value)
        elif form in FIELDS:
            while first:
                self.read(FIELDS[form].get(first, "n"))
                first = self.number()
        return first


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def records(data: bytes) -> Iterator[tuple[int, list]]:
    reader = Reader(data)
    while reader.at < len(data):
        kind = reader.number()
        yield kind, reader.read(RECORDS[kind])


@dataclass(frozen=True)
class Batch:
    offset: int
    sequence: int
    records: bytes

    @property
    def end(self) -> int:
        return self.offset + BATCH_HEADER + len(self.records)

    @property
    def kinds(self) -> set[int]:
        return {kind for kind, _ in records(self.records)}


def batches(segment: Path) -> list[Batch]:
    data, found, at = segment.read_bytes(), [], FILE_HEADER
    while data[at + 8 : at + 16] == data[32:40]:
        sequence, _, _, length = struct.unpack_from("<QQII", data, at + 16)
        found.append(Batch(at, sequence, data[at + BATCH_HEADER :][:length]))
        at = found[-1].end
    return found


def append_batch(segment: Path, new: bytes) -> None:
    data, last = segment.read_bytes(), batches(segment)[-1]
    fields = data[32:40] + struct.pack("<QQII", last.sequence + 1, 0, last.end, len(new))
    checksums = struct.pack("<II", zlib.crc32(fields + new), zlib.crc32(fields))
    segment.write_bytes(data[: last.end] + checksums + fields + new)


def sections(checkpoint: Path) -> Iterator[tuple[int, bytes]]:
    data, snapshot, at = checkpoint.read_bytes(), b"", FILE_HEADER
    while length := struct.unpack_from("<I", data, at + 4)[0]:
        snapshot, at = snapshot + data[at + 8 : at + 8 + length], at + 8 + length
    at = 1
    while at < len(snapshot):
        kind, length = struct.unpack_from(">BI", snapshot, at)
        yield kind, snapshot[at + 5 : at + 5 + length]
        at += 5 + length
