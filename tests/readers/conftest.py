import pytest

from pathsure.readers.source import Source
from pathsure.readers.table import recognise


@pytest.fixture
def read(tmp_path):
    """Reads the probes in a text or a file, as every command does."""

    def read_probes(content, encoding="utf-8", **options):
        if isinstance(content, str):
            (tmp_path / "log").write_bytes(content.encode(encoding))
            content = tmp_path / "log"
        source = Source(content)
        return recognise(source, ["probes"]).read(source, **options)

    return read_probes
