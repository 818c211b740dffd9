"""The process that static.py starts. It is run by its path, which spares it the import of the service."""

import contextlib
import json
import os
import resource
import sys
from pathlib import Path

from service.check.formats import as_json
from service.check.run import check_paths
from service.check.settings import Settings, UsageError

_MOST_MEMORY_BYTES = 2 * 1024**3


def main() -> None:
    with contextlib.suppress(ValueError):  # a lower limit holds already, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    request = json.load(sys.stdin)
    os.chdir(request["root"])
    try:
        print(as_json(check_paths([Path(file) for file in request["files"]], Settings(), fix=False)))
    except UsageError as error:
        print(json.dumps({"failure": str(error).replace(request["root"] + os.sep, "")}))


if __name__ == "__main__":
    main()
