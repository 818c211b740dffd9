"""Finds a request's operation in GitHub's OpenAPI description, and what is wrong with the request by it."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from jsonschema_rs import Draft4Validator

PATHS = json.loads(Path(__file__).with_name("openapi.json").read_text())["paths"]


def find_operation(method, path):
    """The operation and the values in its path."""
    for template, methods in PATHS.items():
        pattern = re.sub(r"\{(\w+)\}", lambda name: f"(?P<{name[1]}>{'.+' if name[1] == 'ref' else '[^/]+'})", template)
        if method.lower() in methods and (match := re.fullmatch(pattern, path)):
            return methods[method.lower()], {name: unquote(value) for name, value in match.groupdict().items()}
    return None, {}


def faults_in(operation, values, body):
    """`values` are those of the path and the query."""
    schemas = {each["name"]: each["schema"] for each in operation["parameters"] or ()}
    for name, value in values.items():
        if name not in schemas:
            yield f"there is no parameter {name}"
        else:
            is_number = schemas[name].get("type") == "integer" and value.isdecimal()
            yield from _errors(schemas[name], int(value) if is_number else value)
    expected = operation["requestBody"]
    if expected and (body is not None or expected.get("required")):
        yield from _errors(expected["content"]["application/json"]["schema"], body)
    elif body is not None:
        yield "it takes no body"


def _errors(schema, value):
    return (error.message[:300] for error in Draft4Validator(_strict(schema)).iter_errors(value))


def _strict(schema):
    """As JSON Schema. GitHub passes over a field that it does not know; here that is a fault, as it may be a typo."""
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = _strict(schema["items"])
    if "properties" in schema:
        schema["properties"] = {name: _strict(each) for name, each in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    return {"anyOf": [schema, {"type": "null"}]} if schema.pop("nullable", False) else schema
