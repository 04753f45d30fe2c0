"""Validate reports against a JSON Schema, with the jsonschema package.

Usage: check_schema.py SCHEMA REPORT...
The schema lets later releases add keys. Here that is forbidden, so that it is known to describe every key.
"""

import json
import sys
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator


def forbid_other_keys(schema: dict[str, Any]) -> dict[str, Any]:
    return {**schema, "additionalProperties": False} if "properties" in schema and "type" in schema else schema


def main() -> None:
    schema = json.loads(Path(sys.argv[1]).read_text(), object_hook=forbid_other_keys)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for path in sys.argv[2:]:
        report = json.loads(Path(path).read_text())
        errors = [f"{path}: {error.json_path}: {error.message[:200]}" for error in validator.iter_errors(report)]
        assert not errors, "\n".join(errors[:20])
    changes: list[dict[str, Any]] = [{"samples": "many"}, {"schema": 2}, {"kernels": [{}]}, {"unheard_of": 1}]
    for change in changes:
        assert not validator.is_valid(report | change), f"the schema allows {change}"


if __name__ == "__main__":
    main()
