import time

from tests.scripts import training
from tests.service.github.app import receiving
from tests.service.harness import eventually, serve_process
from worker.limits import Limits


def ended_check(pull):
    """A real job may take its whole time limit on a loaded machine."""
    deadline = time.monotonic() + Limits().job_seconds
    while time.monotonic() < deadline and not any(check["status"] == "completed" for check in pull.checks):
        time.sleep(0.1)
    return pull.check()


def test_from_an_opened_pull_request_to_a_clean_check(hub, tmp_path):
    train = training("h = act(first(x))", before="from net.act import act")
    repo = hub.new_repo({"train.py": train, "net/act.py": "def act(x):\n    return x.tanh()\n"})
    with serve_process(tmp_path, **hub.variables) as server, receiving(hub, server.api):
        pull = repo.open_pull({"net/act.py": "def act(x):\n    y = x.tanh()\n    y[:, 0] *= 2\n    return y\n"})
        check, verified = ended_check(pull), pull.head

        assert check["output"]["title"] == "A verified fix is ready", check["output"]["summary"]
        marks = {each["title"]: (each["path"], each["start_line"]) for each in check["annotations"]}
        assert marks["in-place: saved here"] == ("net/act.py", 2)
        assert marks["in-place: overwritten here"] == ("net/act.py", 3)
        assert marks["in-place: needed here"] == ("train.py", train.split("\n").index("    loss.backward()") + 1)
        assert "net/act.py" in server.api.get(check["details_url"]).raise_for_status().text
        suggested = pull.with_suggestions()

        pull.press(check)
        eventually(lambda: pull.head != verified)
        assert suggested == {"net/act.py": pull.read("net/act.py")}
        assert ended_check(pull)["conclusion"] == "success"
