"""Reads our versioned JSON files, with errors that name the field."""

import dataclasses
import functools
import json
import types
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import fastjsonschema

from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_bytes

LARGEST_FILE = 512 * MiB
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def read_json(path: Path, what: str) -> Any:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise GpuLabError(f"The {what} {path} is over {format_bytes(LARGEST_FILE)}.")
        # NaN and Infinity become strings, which the schema then rejects by field.
        return json.loads(path.read_bytes(), parse_constant=str)
    except OSError as error:
        raise GpuLabError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise GpuLabError(f"The {what} {path} is not valid JSON: {error}.") from None


def require_version(holder: Any, newest: int, source: str) -> None:
    version = holder.get("version") if isinstance(holder, dict) else None
    if type(version) is not int or version < 1:
        raise GpuLabError(f"{source} is damaged: the field version must be a whole number from 1.")
    if version > newest:
        raise GpuLabError(
            f"{source} has version {version}, and this gpulab reads up to version {newest}. "
            "Update the course to open it."
        )


def validate(data: Any, schema: dict[str, Any], source: str) -> None:
    try:
        _validator(json.dumps(schema))(data)
    except fastjsonschema.JsonSchemaValueException as error:
        problem = error.message.removeprefix("data").lstrip(". ")
        raise GpuLabError(f"{source} is damaged: {problem}.") from None


@functools.cache
def _validator(schema_json: str) -> Any:
    return fastjsonschema.compile(json.loads(schema_json))


def schema_of(hint: Any) -> dict[str, Any]:
    """The JSON schema for a type hint. `Annotated[float, {...}]` adds constraints."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return schema_of(arguments[0]) | arguments[1]
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is types.UnionType:  # only ever `X | None`
        schema = schema_of(arguments[0])
        return schema | {"type": [schema["type"], "null"]}
    if dataclasses.is_dataclass(hint):
        hints = get_type_hints(hint, include_extras=True)
        properties = {name: schema_of(field_hint) for name, field_hint in hints.items()}
        return {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": JSON_TYPES[hint]}


def build(hint: Any, data: Any) -> Any:
    """Turn validated JSON into the dataclass that `hint` names."""
    if data is None:
        return None
    if get_origin(hint) in (types.UnionType, Annotated):
        return build(get_args(hint)[0], data)
    if hint is int:
        return int(data)  # JSON Schema counts 132.0 as an integer
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return hint(**{f.name: build(f.type, data[f.name]) for f in dataclasses.fields(hint)})
    return data
