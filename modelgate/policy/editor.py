"""The policy's JSON Schema, for editors. `python -m modelgate.policy.editor` rewrites the shipped file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from modelgate.policy.keys import CheckKeys, PolicyKeys, QueryKeys, key

SCHEMA_FILE = Path(__file__).with_name("policy.schema.json")


class ModelgatePolicy(PolicyKeys):
    """The checks that a model's predictions must pass."""

    checks: list[str | CheckKeys] | str | CheckKeys = key(
        "Rules, such as recall >= 0.8, or checks with options."
    )
    data: str | list[str] | QueryKeys = key("Paths relative to this file, patterns or URLs; or a query.")


class _WithoutDefaults(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = ModelgatePolicy.model_json_schema(schema_generator=_WithoutDefaults)
    return {"$schema": _WithoutDefaults.schema_dialect, **schema}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(json_schema(), indent=2) + "\n", encoding="utf-8")
