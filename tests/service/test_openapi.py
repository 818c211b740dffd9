"""schemathesis sends requests made from the OpenAPI document, and holds the answers against it."""

import random
import subprocess
import sys
from pathlib import Path

from tests.service.harness import Api, open_backend, problem_of, scripted_service

# Real ids, so that more than 404 is seen. An upload that fits the schema may still be no Python, hence the 4xx.
CONFIG = """
[dictionaries.jobs]
values = {ids}

[parameters]
"path.id" = {{ dictionary = "jobs", probability = 0.7 }}

[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "404", "409", "422"]
"""


def test_no_answer_departs_from_the_document(tmp_path, postgres):
    database = {"database_url": postgres.new_database()}
    with scripted_service(tmp_path, **database) as stranger, open_backend(**database) as backend:
        url, (_, key) = str(stranger.base_url), backend.keys.create("schemathesis")
        with Api(url, key) as api:
            ids = [api.submit(args=args).json()["id"] for args in ("", "fail", "clean") * 4]
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(ids=ids))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", "--checks", "all"]
        options = ["--header", f"Authorization: Bearer {key}", "--seed", "1", "--max-examples", "15", "--no-color"]
        options += ["--request-timeout", "120", "--suppress-health-check", "all"]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_odd_fields_beside_a_good_script_are_taken_or_refused_cleanly(tmp_path, postgres):
    """schemathesis uploads no Python, so it never gets as far as these fields."""
    chance, statuses = random.Random(0), set()
    pieces = [
        "train.py",
        "python ",
        "-m",
        " ",
        "'",
        '"',
        "\0",
        "\n",
        "../",
        "/",
        "\\",
        "é",
        "\U0001f600",
        "1.4",
        "%",
        "x" * 300,
    ]
    with scripted_service(tmp_path, database_url=postgres.new_database()) as api:
        for _ in range(150):
            field = chance.choice(["entry", "args", "traceback", "from_torch", "environment"])
            response = api.submit(wait=0, **{field: "".join(chance.choices(pieces, k=chance.randint(1, 4)))})
            statuses.add(response.status_code)
            assert response.status_code == 202 or problem_of(response)[0] == 422, response.request.content
    assert statuses == {202, 422}
