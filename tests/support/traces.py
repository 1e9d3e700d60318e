"""Looks for a value in every file under a folder, however it is encoded there."""

import base64
import re
from pathlib import Path

import pyarrow.parquet as pq


def decoded(path):
    content = path.read_bytes()
    yield content
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        file = pq.ParquetFile(path)
        yield repr([file.read().to_pylist(), file.metadata.to_dict()]).encode()
        return
    for text in re.findall(rb"[A-Za-z0-9+/]{16,}", content):
        yield base64.b64decode(text[: len(text) // 4 * 4])


def traces(folder, *values):
    """The files and folders that have any of the values in their content or their name."""
    needles = [value.encode() for value in values]
    found = set()
    for path in Path(folder).rglob("*"):
        name = str(path.relative_to(folder))
        texts = [name.encode(), *(decoded(path) if path.is_file() else [])]
        if any(needle in text for needle in needles for text in texts):
            found.add(name)
    return found
