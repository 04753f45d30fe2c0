"""Write a wheel that holds the Python package, the program and its in-app library.

Usage: make_wheel.py PREFIX MACHINE FOLDER
PREFIX has bin/rocspm and lib/rocspm, built for MACHINE, such as x86_64. VERSION and SOURCE_DATE_EPOCH must be set.
Nothing is compiled here, so this needs only the standard library, of Python 3.11 or later.
"""

import base64
import hashlib
import os
import re
import stat
import sys
import time
import zipfile
from pathlib import Path

import tomllib

SOURCE = Path(__file__).parent.parent / "python"


def python_version(version: str) -> str:
    """Spell a version as Python's packages do: 1.2.0-rc.1+git5 becomes 1.2.0rc1+git5, and 1.2-mine 1.2+mine."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)*)(?:[-~.]?(alpha|beta|a|b|rc)\.?(\d+))?(.*)", version)
    if not parts:
        sys.exit(f"a wheel cannot have the version {version!r}: use one such as 1.2.0 or 1.2.0-rc.1")
    release, stage, number, rest = parts.groups("")
    local = ".".join(re.findall(r"[a-z0-9]+", rest.lower()))
    return release + (stage if stage == "rc" else stage[:1]) + number + (local and f"+{local}")


def metadata(version: str) -> str:
    project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {version}"]
    lines += [f"Summary: {project['description']}", f"Requires-Python: {project['requires-python']}"]
    lines += [f"Classifier: {classifier}" for classifier in project["classifiers"]]
    lines += [f"Requires-Dist: {package}" for package in project["dependencies"]]
    for extra, packages in project["optional-dependencies"].items():
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {name}; extra == "{extra}"' for name in packages)]
    return "\n".join(lines) + "\n"


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def main(prefix: Path, machine: str, folder: Path) -> None:
    version = python_version(os.environ["VERSION"])
    stem, tag = f"rocspm-{version}", f"py3-none-manylinux_2_17_{machine}"
    sources = [*sorted(SOURCE.glob("rocspm/*.py")), SOURCE / "rocspm/py.typed"]
    files = {f"rocspm/{path.name}": path.read_bytes() for path in sources}
    files["rocspm/__init__.py"] = files["rocspm/__init__.py"].replace(b'"0.0.0"', f'"{version}"'.encode())
    # The command is the program itself. A launcher in Python would change the signals and the environment that a
    # recorded application inherits. The library is not under lib, because 'pip install --target' drops that folder.
    program = f"{stem}.data/scripts/rocspm"
    files[program] = (prefix / "bin/rocspm").read_bytes()
    for library in (prefix / "lib/rocspm").iterdir():
        files[f"{stem}.data/data/libexec/rocspm/{library.name}"] = library.read_bytes()
    info = f"{stem}.dist-info"
    files[f"{info}/METADATA"] = metadata(version).encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: rocspm\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{info}/RECORD"] = ("".join(map(record_line, files, files.values())) + f"{info}/RECORD,,\n").encode()

    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name, time.gmtime(int(os.environ["SOURCE_DATE_EPOCH"]))[:6])
            entry.external_attr = (stat.S_IFREG | (0o755 if name == program else 0o644)) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
