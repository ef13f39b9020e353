"""The policy's JSON Schema, for editors. `python -m modelgate.policy.editor` rewrites the shipped file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from modelgate.policy import keys
from modelgate.policy.layouts import Layout, Many, Named, Section, Value

SCHEMA_FILE = Path(__file__).with_name("policy.schema.json")

_SECTIONS = {
    "BaselineKeys": keys.BASELINE,
    "CheckKeys": keys.CHECK,
    "ColumnsKeys": keys.COLUMNS,
    "QueryKeys": keys.QUERY,
    "ReadKeys": keys.READ,
    "SchemaColumnKeys": keys.SCHEMA_COLUMN,
    "SchemaKeys": keys.SCHEMA,
    "WaiverKeys": keys.WAIVER,
}


def json_schema() -> dict[str, Any]:
    policy = _section("ModelgatePolicy", keys.POLICY)
    string, check = {"type": "string"}, _schema(keys.CHECK)
    checks = [{"items": {"anyOf": [string, check]}, "type": "array"}, string, check]
    data = [string, {"items": string, "type": "array"}, _schema(keys.QUERY)]
    sections = {title: _section(title, section) for title, section in _SECTIONS.items()}
    schemas, null = [string, _schema(keys.SCHEMA)], {"type": "null"}
    column = {"anyOf": [_schema(keys.SCHEMA_COLUMN), null]}
    by_item = [
        (policy, "checks", checks),
        (policy, "schema", [*schemas, {"items": {"anyOf": schemas}, "type": "array"}]),
        (sections["SchemaKeys"], "columns", [{"additionalProperties": column, "type": "object"}, null]),
        (sections["BaselineKeys"], "data", data),
    ]
    for section, name, shapes in [
        *by_item,
        *((policy, name, data) for name in ("data", "labels", "drift_from")),
    ]:
        section["properties"][name] = {"anyOf": shapes, **section["properties"][name]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": sections,
        **_described(policy, "The checks that a model's predictions must pass."),
    }


def _section(title: str, section: Section) -> dict[str, Any]:
    required = [name for name, key in section.items() if key.required]
    return {
        "additionalProperties": False,
        "properties": {
            name: _described(_schema(key.layout), key.description) for name, key in section.items()
        },
        **({"required": required} if required else {}),
        "title": title,
        "type": "object",
    }


def _schema(layout: Layout) -> dict[str, Any]:
    match layout:
        case Value():
            return layout.json_schema
        case Many(item):
            return {"anyOf": [_schema(item), {"items": _schema(item), "minItems": 1, "type": "array"}]}
        case Named(item):
            return {"additionalProperties": _schema(item), "type": "object"}
        case _:
            return {"$ref": next(f"#/$defs/{title}" for title, known in _SECTIONS.items() if known is layout)}


def _described(schema: dict[str, Any], description: str) -> dict[str, Any]:
    return dict(sorted({**schema, "description": description}.items()))


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(json_schema(), indent=2) + "\n", encoding="utf-8")
