"""scamper's binary files, which its own sc_warts2json turns into JSON."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from pathsure.data.probes import Probes
from pathsure.data.traces import Traces
from pathsure.readers.source import Source
from pathsure.readers.traces import scamper
from pathsure.readers.traces.builder import note_cut


def read(source: Source) -> Traces | list[Probes]:
    """The file's traces or, if it has none, its pings."""
    program = shutil.which("sc_warts2json")
    if program is None:
        raise source.error(
            "is a binary warts file, which needs sc_warts2json. Install scamper, or run "
            "`sc_warts2json FILE > FILE.json` where it is installed and give that file instead"
        )
    with tempfile.TemporaryDirectory() as folder:
        plain, converted = Path(folder, "in.warts"), Path(folder, "out.json")
        with plain.open("wb") as stream:
            stream.writelines(source.raw())
        with converted.open("wb") as stream:
            subprocess.run([program, plain], stdout=stream, stderr=subprocess.DEVNULL, check=False)
        if not _ends_with_its_last_record(plain):
            note_cut(source)
        as_json = Source(converted)
        as_json.name, as_json.notes = source.name, source.notes
        if '"type":"ping"' in as_json.head and '"type":"trace' not in as_json.head:
            from pathsure.readers.probes.scamper import read_json

            return read_json(as_json)
        return scamper.read(as_json)


def _ends_with_its_last_record(path: Path) -> bool:
    """sc_warts2json stops quietly at a cut. Each record has two bytes of magic, two of type and four of length."""
    with path.open("rb") as stream:
        at, size = 0, path.stat().st_size
        while at < size:
            stream.seek(at + 4)
            at += 8 + int.from_bytes(stream.read(4))
    return at == size
