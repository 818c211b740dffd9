"""Which rules apply, from the command line and from `[tool.gradmend]`."""

from __future__ import annotations

import difflib
from pathlib import Path
from typing import Any, NamedTuple

from rewriter.old_version import parse_version
from service.check.catalogue import catalogue

_FOR_RUNS = ("entry", "prepare", "python", "env", "data", "budget")


class UsageError(Exception):
    """The command cannot start. The message says what to change."""


class Settings(NamedTuple):
    select: tuple[str, ...] = ()  # empty selects all
    ignore: tuple[str, ...] = ()
    from_torch: str | None = None
    from_torch_source: str = "--from-torch"
    exclude: tuple[str, ...] = ()  # patterns as in .gitignore, from `root`
    root: Path | None = None

    @staticmethod
    def given(select: list[str] | None, ignore: list[str] | None, from_torch: str | None) -> Settings:
        def split(options: list[str] | None) -> tuple[str, ...]:
            return tuple(name for option in options or () for name in option.replace(",", " ").split())

        return Settings(split(select), split(ignore), from_torch).validated("")

    def validated(self, where: str) -> Settings:
        known = {*catalogue(), *(entry.effect for entry in catalogue().values())}
        for name in sorted({*self.select, *self.ignore} - known):
            hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, n=1))
            raise UsageError(f"{where}There is no rule {name!r}.{hint}")
        try:
            if self.from_torch is not None:
                parse_version(self.from_torch)
        except ValueError as error:
            raise UsageError(f"{where}{error}") from error
        return self

    def over(self, project: Settings) -> Settings:
        """A selection on the command line stands alone. Without one, what it ignores adds to the project's list."""
        version = self if self.from_torch else project
        return project._replace(
            select=self.select or project.select,
            ignore=self.ignore if self.select else self.ignore + project.ignore,
            from_torch=version.from_torch,
            from_torch_source=version.from_torch_source,
        )

    def wants(self, rule: str) -> bool:
        names = {rule, catalogue()[rule].effect}
        if rule in self.select and rule not in self.ignore:
            return True
        return not names & set(self.ignore) and (not self.select or bool(names & set(self.select)))


def read_settings(folder: Path) -> Settings | None:
    """None unless the folder has a gradmend.toml, or a pyproject.toml with `[tool.gradmend]`."""
    if (table := _read(path := folder / "gradmend.toml")) is not None:
        return _from_table(table, path, f"{path}: ", path.name)
    tools = (_read(path := folder / "pyproject.toml", only_with=b"gradmend") or {}).get("tool")
    table = tools.get("gradmend") if isinstance(tools, dict) else None
    return None if table is None else _from_table(table, path, f"[tool.gradmend] in {path}: ", "[tool.gradmend]")


def _read(path: Path, only_with: bytes = b"") -> dict[str, Any] | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if only_with not in data:
        return None

    import tomllib

    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error


def _from_table(table: Any, path: Path, where: str, source: str) -> Settings:
    if not isinstance(table, dict) or table.keys() - {"select", "ignore", "exclude", "from-torch", *_FOR_RUNS}:
        raise UsageError(
            f"{where}The keys are select, ignore, exclude and from-torch; for runs, {', '.join(_FOR_RUNS)}."
        )
    if not isinstance(version := table.get("from-torch"), str | None):
        raise UsageError(f'{where}Write from-torch in quotes, such as "1.4".')

    def strings(key: str) -> tuple[str, ...]:
        value = table.get(key, [])
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise UsageError(f"{where}{key} must be a list of strings.")
        return tuple(value)

    settings = Settings(strings("select"), strings("ignore"), version, source, strings("exclude"), path.parent)
    return settings.validated(where)
