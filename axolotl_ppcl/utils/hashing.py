"""Stable hashes of values and directories."""

import hashlib
import json
from pathlib import Path


def hash_json(value: object) -> str:
    """Return the SHA-256 of `value` as JSON with sorted keys. A non-JSON object is hashed as its `str`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def fingerprint_directory(directory: Path) -> list[tuple[str, int, int]]:
    """Return the path, size and mtime of each file, which is cheaper than hashing large weights."""
    files = sorted(file for file in directory.resolve().iterdir() if file.is_file())
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
