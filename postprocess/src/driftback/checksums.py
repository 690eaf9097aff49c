"""Verifies the checksums that docs/files.md describes. Each function raises DamageError."""

import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import h5py

BLOCK_BYTES = 1 << 22
TRAILER_END = struct.Struct("<II8s")
TRAILER_MARK = b"dbcheck1"
MOST_VARIABLES = 1 << 10
LIST_NAME = ".driftback-files"


class DamageError(Exception):
    pass


def verify_trailer(path: Path) -> None:
    """It covers all but the variables' values. HDF5 can hang on damaged strings, so this comes first."""
    with path.open("rb", buffering=0) as file:
        end = file.seek(0, os.SEEK_END) - TRAILER_END.size
        if end < 0:
            return
        count, expected, mark = TRAILER_END.unpack(os.pread(file.fileno(), TRAILER_END.size, end))
        if mark != TRAILER_MARK:
            return
        listed = 16 * min(count, MOST_VARIABLES, end // 16)
        variables = struct.iter_unpack("<qq", os.pread(file.fileno(), listed, end - listed))
        found = at = 0
        for first, length in [*variables, (end, 0)]:
            if not at <= first <= first + length <= end:
                raise DamageError("its list of checksums is wrong")
            for start in range(at, first, BLOCK_BYTES):
                found = zlib.crc32(os.pread(file.fileno(), min(BLOCK_BYTES, first - start), start), found)
            at = first + length
    if found != expected:
        raise DamageError("the checksum of its names and attributes is wrong")


def verify_values(dataset: h5py.Dataset, rows: range | None, verified: set[int]) -> None:
    """The blocks that hold these rows of a dataset of shape (1, rows, …), or else all of them. `verified` has
    the blocks that need no second look."""
    if not isinstance(dataset, h5py.Dataset) or (text := dataset.attrs.get("checksum")) is None:
        return
    words = (text.decode(errors="replace") if isinstance(text, bytes) else str(text)).split()
    # xarray copies the attribute to a part of the array, too.
    if words[:2] != ["crc32", str(dataset.nbytes)] or not dataset.nbytes or not dataset.shape:
        return
    lead = (0,) if dataset.ndim > 1 and dataset.shape[0] == 1 else ()
    row_bytes = dataset.nbytes // dataset.shape[len(lead)]
    for block in blocks_of(range(dataset.shape[len(lead)]) if rows is None else rows, row_bytes):
        if block in verified:
            continue
        first, skipped = divmod(block * BLOCK_BYTES, row_bytes)
        values = dataset[(*lead, slice(first, -(-(block + 1) * BLOCK_BYTES // row_bytes)))]
        found = zlib.crc32(values.reshape(-1).view("u1")[skipped : skipped + BLOCK_BYTES])
        if [f"{found:08x}"] != words[2 + block : 3 + block]:
            raise DamageError(
                f"the checksum of `{dataset.name[1:]}` is wrong. If you changed it on purpose, delete its "
                "attribute `checksum`"
            )
        verified.add(block)


def blocks_of(rows: range, row_bytes: int) -> Iterable[int]:
    if not rows:
        return []
    first, last = sorted((rows[0], rows[-1]))
    return range(first * row_bytes // BLOCK_BYTES, ((last + 1) * row_bytes - 1) // BLOCK_BYTES + 1)


def listed_files(folder: Path) -> dict[str, set[str]] | None:
    """The files that the run wrote, each with the checksums that it may have. Early runs have no list."""
    try:
        lines = (folder / LIST_NAME).read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return None
    files: dict[str, set[str]] = {}
    for words in (line.split(" ", 4) for line in lines):
        if len(words) == 5 and words[0] == "file":
            files.setdefault(words[4], set()).add(words[2])
    return files or None


def verify_listed(path: Path, contents: bytes) -> None:
    """For a file at the top of a run's folder that is not HDF5."""
    allowed = (listed_files(path.parent) or {}).get(path.name)
    if allowed and f"{zlib.crc32(contents):08x}" not in allowed:
        raise DamageError(f"it is not as the run wrote it, by its checksum in {LIST_NAME}")
