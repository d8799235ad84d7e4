"""The study file's JSON Schema, for editors."""

import json
from typing import Any

from bayesweep.study.priors import ARGUMENTS
from bayesweep.study.schema import StudySpec

_NUMBER = {"type": "number"}
_ARGUMENT = {"type": ["number", "string", "array"]}
_SIZE = {"size": {"type": "integer", "minimum": 1}}


def json_schema() -> str:
    """Return the text of conf/study.schema.json."""
    schema = StudySpec.model_json_schema()
    schema["$defs"]["Parameter"] = {"anyOf": _parameter_kinds()}
    parameters = schema["$defs"]["ModelSpec"]["properties"]["parameters"]
    parameters.pop("patternProperties")
    parameters["additionalProperties"] = {"$ref": "#/$defs/Parameter"}
    schema["$defs"]["ModelSpec"]["oneOf"] = [{"required": [k]} for k in ("simulator", "imported")]
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "bayesweep study"}
    return json.dumps(header | schema | header, indent=1) + "\n"


def _parameter_kinds() -> list[dict[str, Any]]:
    priors = [
        _mapping(
            {"prior": {"const": kind}} | dict.fromkeys(needed + optional, _ARGUMENT) | _SIZE,
            (*optional, "size"),
        )
        for kind, (needed, optional) in ARGUMENTS.items()
    ]
    scipy = _mapping({"prior": {"type": "string", "pattern": "^scipy\\."}})
    values = {"type": "array", "minItems": 1, "items": {"type": ["number", "string", "boolean"]}}
    ends = {"start": _NUMBER, "stop": _NUMBER, "num": {"type": "integer", "minimum": 1}}
    return [
        {"type": ["number", "string", "boolean", "array", "null"], "description": "A constant."},
        *priors,
        scipy | {"additionalProperties": _ARGUMENT},
        _mapping(
            {"grid": {"anyOf": [values, _mapping(ends | {"log": {"type": "boolean"}}, ("log",))]}}
        ),
        _mapping({"file": {"type": "string"}}),
    ]


def _mapping(keys: dict[str, Any], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    required = [key for key in keys if key not in optional]
    return {
        "type": "object",
        "properties": keys,
        "required": required,
        "additionalProperties": False,
    }
