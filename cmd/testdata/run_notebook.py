"""Execute a notebook that is stored without outputs, and print the text that its cells make.

Usage: run_notebook.py NOTEBOOK
A picture is printed as [picture].
"""

import sys
from typing import Any

import nbformat
from nbclient import NotebookClient


def main() -> None:
    read: Any = nbformat.read  # it has no annotations
    notebook = read(sys.argv[1], as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "clear the notebook's outputs"
    NotebookClient(notebook, timeout=300, startup_timeout=300).execute()
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            print("[picture]" if "image/png" in data else output.get("text") or data.get("text/plain"))


if __name__ == "__main__":
    main()
