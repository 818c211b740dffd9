"""A bare git repository, worked on with git's own plumbing."""

import os
import subprocess
import tempfile

ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


class Git:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.run("init", "--bare", "--template=", "--initial-branch=main")

    def raw(self, *arguments, data=None, **variables):
        command = ["git", "-c", "core.fsync=none", "--literal-pathspecs", *map(str, arguments)]
        options = {"cwd": self.folder, "env": ENVIRONMENT | variables, "capture_output": True, "check": True}
        return subprocess.run(command, input=data, **options).stdout

    def run(self, *arguments, **options):
        return self.raw(*arguments, **options).decode().strip()

    def resolve(self, name):
        try:
            return self.run("rev-parse", "--verify", "--quiet", f"{name}^{{object}}")
        except subprocess.CalledProcessError:
            return None

    def read(self, commit, path):
        return self.raw("cat-file", "blob", f"{commit}:{path}")

    def entries(self, tree, *options):
        for line in filter(None, self.raw("ls-tree", "-z", "-l", *options, tree).decode().split("\0")):
            facts, path = line.split("\t", 1)
            mode, kind, sha, size = facts.split()
            yield {"path": path, "mode": mode, "type": kind, "sha": sha} | ({} if size == "-" else {"size": int(size)})

    def add_blob(self, data):
        return self.run("hash-object", "-w", "--stdin", data=data)

    def add_tree(self, base, entries):
        """Each entry is a path, a mode and a blob, or None to delete."""
        lines = "".join(f"{mode if sha else 0} {sha or '0' * 40}\t{path}\0" for path, mode, sha in entries)
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.run("read-tree", base or "--empty", **index)
            self.run("update-index", "-z", "--index-info", data=lines.encode(), **index)
            return self.run("write-tree", **index)

    def add_commit(self, tree, parents, message):
        return self.run("commit-tree", tree, *(f"-p{parent}" for parent in parents), data=message.encode())

    def commit(self, branch, files):
        """On the branch, or else on main. A file is its content, a pair of mode and content, or None to delete."""
        entries = []
        for path, file in files.items():
            mode, content = file if isinstance(file, tuple) else ("100644", file)
            data = content.encode() if isinstance(content, str) else content
            entries.append((path, mode, None if data is None else self.add_blob(data)))
        parent = self.resolve(f"refs/heads/{branch}") or self.resolve("refs/heads/main")
        commit = self.add_commit(self.add_tree(parent, entries), filter(None, [parent]), "A change")
        self.run("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def is_ancestor(self, older, newer):
        return self.run("merge-base", older, newer) == older

    def changed_files(self, base, head):
        """Each file's hunks, as in a pull request."""
        names = filter(None, self.raw("diff", "--name-only", "--no-renames", "-z", f"{base}...{head}").split(b"\0"))
        whole = self.raw("diff", "--no-renames", f"{base}...{head}").decode(errors="replace")
        parts = f"\n{whole}".split("\ndiff --git ")[1:]
        return {name.decode(): "".join(part.partition("@@")[1:]) for name, part in zip(names, parts, strict=True)}
