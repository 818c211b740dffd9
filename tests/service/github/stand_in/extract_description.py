"""Remakes openapi.json: the requests of the operations that the stand-in serves, from GitHub's own description.

npm pack @octokit/openapi@24.0.0
python -m tests.service.github.stand_in.extract_description octokit-openapi-24.0.0.tgz
"""

import json
import sys
import tarfile
from pathlib import Path

from tests.service.github.stand_in.operations import OPERATIONS

PROSE = {"description", "example", "examples", "title"}


def without_prose(node, *, holds_names=False):
    if isinstance(node, list):
        return [without_prose(each) for each in node]
    if not isinstance(node, dict):
        return node
    kept = {key: value for key, value in node.items() if holds_names or not (key in PROSE or key.startswith("x-"))}
    return {key: without_prose(value, holds_names=key == "properties") for key, value in kept.items()}


def main(package):
    with tarfile.open(package) as members:
        licence = members.extractfile("package/LICENSE").read()
        whole = json.load(members.extractfile("package/generated/api.github.com.deref.json"))
    paths = {}
    for path, methods in whole["paths"].items():
        for method, operation in methods.items():
            if operation["operationId"] in OPERATIONS:
                request = {key: operation.get(key) for key in ("operationId", "parameters", "requestBody")}
                paths.setdefault(path, {})[method] = without_prose(request)
    extract = {"openapi": whole["openapi"], "info": whole["info"], "paths": paths}
    Path(__file__).with_name("openapi.json").write_text(json.dumps(extract, separators=(",", ":")) + "\n")
    Path(__file__).with_name("openapi.LICENSE").write_bytes(licence)


if __name__ == "__main__":
    main(sys.argv[1])
