from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="edges.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file
