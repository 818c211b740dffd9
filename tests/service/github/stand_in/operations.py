"""The operations that the stand-in serves, by their ids in GitHub's description, with the limits that it leaves out."""

import base64
import re

from tests.service.github.stand_in.model import APP_ID, BOT, Pull, next_id, user

OPERATIONS = {}


class Answer(Exception):
    def __init__(self, status, message="", headers=None, *, is_misuse=False):
        self.status, self.message, self.headers, self.is_misuse = status, message, headers or {}, is_misuse


def operation(name):
    return lambda function: OPERATIONS.setdefault(name, function)


def require(condition, message):
    if not condition:
        raise Answer(422, message, is_misuse=True)


def found(candidates):
    for each in filter(None, candidates):
        return each
    raise Answer(404, "Not Found")


def by_id(items, wanted):
    return found(each for each in items if each["id"] == int(wanted))


def within_length(text):
    require(len(text) <= 65_536, "Body is too long (maximum is 65536 characters)")
    return text


@operation("apps/create-installation-access-token")
def create_token(call):
    installed = [repo.id for repo in call.hub.repos.values() if repo.installation == int(call.installation_id)]
    wanted = (call.body or {}).get("repository_ids")
    require(wanted and len(wanted) == 1, "The token is not narrowed to one repository")
    return call.hub.make_token(found(each for each in wanted if each in installed))


@operation("apps/create-from-manifest")
def convert_manifest(call):
    call.hub.manifest_codes.remove(found(each for each in call.hub.manifest_codes if each == call.code))
    secrets = {"pem": call.hub.key_file.read_text(), "webhook_secret": call.hub.secret}
    return {"id": APP_ID, "html_url": f"{call.hub.url}/apps/gradmend", **secrets}


@operation("apps/list-webhook-deliveries")
def list_deliveries(call):
    return [{name: value for name, value in each.items() if name != "body"} for each in reversed(call.hub.deliveries)]


@operation("apps/redeliver-webhook-delivery")
def redeliver(call):
    call.hub.redeliver(by_id(call.hub.deliveries, call.delivery_id))


@operation("repos/get")
def get_repository(call):
    return {"default_branch": "main"}


@operation("repos/get-collaborator-permission-level")
def get_permission(call):
    return {"permission": found([call.repo.permissions.get(call.username)])}


@operation("repos/download-tarball-archive")
def download_tarball(call):
    link = f"/archive/{next_id()}"
    prefix = f"--prefix={call.repo.name.replace('/', '-')}-{call.ref[:7]}/"
    call.hub.archives[link] = call.repo.git.raw("archive", "--format=tar.gz", prefix, call.ref)
    raise Answer(302, headers={"Location": call.hub.url + link})


def check_of(call):
    return by_id(call.repo.checks, call.check_run_id)


@operation("checks/create")
def create_check(call):
    require(call.repo.git.resolve(call.body["head_sha"]), "No commit found for SHA")
    call.repo.checks.append(check := {"id": next_id(), "annotations": [], "actions": [], **call.body})
    return check


@operation("checks/update")
def update_check(call):
    output = call.body.get("output", {})
    require(all(len(output.get(name, "").encode()) <= 65_535 for name in ("summary", "text")), "Output is too long")
    require((call.body.get("status") == "completed") == ("conclusion" in call.body), "Invalid conclusion")
    for each in (annotations := output.pop("annotations", [])):
        require("start_column" not in each or each["start_line"] == each["end_line"], "Columns span lines")
        require(0 < each["start_line"] <= each["end_line"] and len(each["title"]) <= 255, "Invalid annotation")
    check_of(call).update(call.body, annotations=check_of(call)["annotations"] + annotations)
    return {"id": check_of(call)["id"]}


@operation("checks/get")
def get_check(call):
    return {"output": {"annotations_count": len(check_of(call)["annotations"])}}


@operation("checks/list-for-ref")
def list_checks(call):
    return {"check_runs": [each for each in call.repo.checks if each["head_sha"] == call.ref]}


def thread_of(call):
    return found([call.repo.threads.get(int(getattr(call, "pull_number", None) or call.issue_number))])


def comment_of(call):
    return by_id((each for thread in call.repo.threads.values() for each in thread.comments), call.comment_id)


@operation("issues/list-comments")
def list_comments(call):
    return thread_of(call).comments


@operation("issues/create-comment")
def create_comment(call):
    return thread_of(call).say(within_length(call.body["body"]), by=BOT)


@operation("issues/update-comment")
def update_comment(call):
    require(comment_of(call)["user"]["login"] == BOT, "That is someone else's comment")
    comment_of(call)["body"] = within_length(call.body["body"])
    return comment_of(call)


@operation("reactions/create-for-issue-comment")
def react(call):
    comment_of(call)["reactions"].append(call.body["content"])


def pulls_of(repo):
    return [each for each in repo.threads.values() if isinstance(each, Pull) and each.state == "open"]


@operation("pulls/get")
def get_pull(call):
    return thread_of(call).as_json()


@operation("pulls/list")
def list_pulls(call):
    branch = call.query["head"].partition(":")[2]
    return [each.as_json() for each in pulls_of(call.repo) if each.branch == branch]


@operation("pulls/create")
def create_pull(call):
    require(all(each.branch != call.body["head"] for each in pulls_of(call.repo)), "A pull request already exists")
    return call.repo.add_pull(BOT, call.repo, call.body["head"], body=within_length(call.body["body"])).as_json()


@operation("pulls/list-files")
def list_files(call):
    return [{"filename": name, "patch": patch} for name, patch in thread_of(call).files().items()][:3000]


@operation("pulls/create-review")
def create_review(call):
    pull = thread_of(call)
    require("event" in call.body, "The review would stay pending")
    patches = call.repo.git.changed_files("main", call.body["commit_id"])
    for comment in call.body["comments"]:
        headers = re.findall(r"^@@ \S+ \+(\d+),?(\d*)", patches.get(comment["path"], ""), re.MULTILINE)
        hunks = [set(range(int(start), int(start) + int(count or 1))) for start, count in headers]
        ends = {comment["line"], comment.get("start_line", comment["line"])}
        require(any(ends <= hunk for hunk in hunks), "The line must be part of one hunk of the diff")
        require(comment.get("start_line", 0) < comment["line"], "start_line must precede the end line")
        comment.update(id=next_id(), position=1, body=within_length(comment["body"]))
    pull.reviews.append(call.body | {"id": next_id(), "user": user(BOT), "body": within_length(call.body["body"])})
    return pull.reviews[-1]


@operation("pulls/list-reviews")
def list_reviews(call):
    return thread_of(call).reviews


@operation("pulls/update-review")
def update_review(call):
    by_id(thread_of(call).reviews, call.review_id)["body"] = within_length(call.body["body"])


@operation("pulls/list-comments-for-review")
def list_review_comments(call):
    return by_id(thread_of(call).reviews, call.review_id)["comments"]


@operation("pulls/delete-review-comment")
def delete_review_comment(call):
    for review in (review for pull in pulls_of(call.repo) for review in pull.reviews):
        review["comments"] = [each for each in review["comments"] if each["id"] != int(call.comment_id)]


@operation("git/get-commit")
def get_commit(call):
    return {"tree": {"sha": found([call.repo.git.resolve(f"{call.commit_sha}^{{tree}}")])}}


@operation("git/get-tree")
def get_tree(call):
    if "recursive" not in call.query:
        return {"tree": list(call.repo.git.entries(call.tree_sha)), "truncated": False}
    entries = list(call.repo.git.entries(call.tree_sha, "-r", "-t"))
    return {"tree": entries[: call.repo.longest_tree], "truncated": len(entries) > call.repo.longest_tree}


@operation("git/get-blob")
def get_blob(call):
    return {"content": base64.encodebytes(call.repo.git.raw("cat-file", "blob", call.file_sha)).decode()}


@operation("git/create-blob")
def create_blob(call):
    content = call.body["content"].encode()
    return {"sha": call.repo.git.add_blob(base64.b64decode(content) if call.body["encoding"] == "base64" else content)}


@operation("git/create-tree")
def create_tree(call):
    entries = [(each["path"], each["mode"], each["sha"]) for each in call.body["tree"]]
    return {"sha": call.repo.git.add_tree(call.body.get("base_tree"), entries)}


@operation("git/create-commit")
def create_commit(call):
    return {"sha": call.repo.git.add_commit(call.body["tree"], call.body["parents"], call.body["message"])}


@operation("git/get-ref")
def get_ref(call):
    return {"object": {"sha": found([call.repo.git.resolve(f"refs/{call.ref}")])}}


@operation("git/create-ref")
def create_ref(call):
    if call.repo.git.resolve(call.body["ref"]):
        raise Answer(422, "Reference already exists")
    call.repo.git.run("update-ref", call.body["ref"], call.body["sha"])


@operation("git/update-ref")
def update_ref(call):
    git, branch = call.repo.git, call.ref.removeprefix("heads/")
    require(not call.body.get("force"), "The App must never force a push")
    if not (old := git.resolve(f"refs/{call.ref}")):
        raise Answer(422, "Reference does not exist")
    if branch in call.repo.protected:
        raise Answer(422, "Protected branch update failed")
    if not git.is_ancestor(old, call.body["sha"]):
        raise Answer(422, "Update is not a fast forward")
    git.run("update-ref", f"refs/{call.ref}", call.body["sha"])
    for pull in (pull for repo in call.hub.repos.values() for pull in pulls_of(repo)):
        if (pull.source, pull.branch) == (call.repo, branch) and pull.head != call.body["sha"]:
            pull.sync("synchronize", BOT)
