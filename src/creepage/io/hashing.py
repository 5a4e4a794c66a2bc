"""The fingerprint by which a report or a model names its inputs."""

import hashlib
from pathlib import Path


def file_hash(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
