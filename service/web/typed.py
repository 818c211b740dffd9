"""What was typed into a form, and the submission that it asks for."""

from __future__ import annotations

import posixpath
import re
import shlex
from dataclasses import dataclass, fields, replace
from typing import BinaryIO, TypeVar, get_args

from starlette.datastructures import FormData

from service.store.tables import JobRow
from service.submit import Submission
from service.web.browser import text_of
from worker.intake.command import parse_command
from worker.task_spec import Choice, Device, InputRefused

_Option = TypeVar("_Option", bound=str)

_CHOICES: tuple[Choice, ...] = get_args(Choice)
_DEVICES: tuple[Device, ...] = get_args(Device)
_PASTED_NAME = "train.py"


@dataclass(frozen=True)
class Typed:
    code: str = ""
    command: str = ""
    entry: str = ""  # picked from the candidates
    args: str = ""
    traceback: str = ""
    patch: str = ""
    choose: str = ""
    from_torch: str = ""
    device: str = "auto"
    environment: str = ""
    judge: str = ""  # when running again: whether with the same patch

    @classmethod
    def of(cls, form: FormData) -> Typed:
        return cls(**{field.name: text_of(form, field.name) or str(field.default) for field in fields(cls)})

    @classmethod
    def for_job(cls, job: JobRow) -> Typed:
        return cls(
            command=job.entry,
            args=shlex.join(job.args),
            choose=job.choose or "",
            from_torch=job.from_torch or "",
            device=job.device,
            environment=job.environment or "",
            judge="" if job.verdict == "rejected" else "yes",
        )

    def with_entry_in_command(self) -> Typed:
        """So that a candidate that was picked is not lost when something else is refused."""
        try:
            entry, args = self._entry_and_args()
        except InputRefused:
            return self
        return replace(self, command=f"{entry} {args}".strip(), entry="") if self.entry else self

    def submission(self, filename: str, content: BinaryIO, patch: bytes | None) -> Submission:
        entry, args = self._entry_and_args()
        choose = _one_of(_CHOICES, self.choose, "repair") if self.choose else None
        device = _one_of(_DEVICES, self.device, "device")
        from_torch, environment = self.from_torch.strip(), self.environment.strip()
        return Submission(
            filename, content, entry, args, patch, self.traceback, choose, from_torch, device, environment
        )

    def pasted_name(self, patch: bytes | None) -> str:
        """Pasted code has no name, so it takes the one that the command line or the patch expects."""
        entry, _ = self._entry_and_args()
        named = parse_command(entry).paths if entry else []
        named += re.findall(r"^\+\+\+ (\S+)", (patch or b"").decode(errors="replace"), re.MULTILINE)
        return next((posixpath.basename(name) for name in named if name.endswith(".py")), _PASTED_NAME)

    def _entry_and_args(self) -> tuple[str, str]:
        command = self.command.strip()
        if re.match(r"-(?!m )", command):  # the arguments alone
            return self.entry, f"{command} {self.args}"
        if self.entry and command:  # the candidate takes the place of a script that was not found
            return self.entry, shlex.join(parse_command(command).args)
        return self.entry or command, self.args


def _one_of(options: tuple[_Option, ...], given: str, what: str) -> _Option:
    if given not in options:
        raise InputRefused("invalid_request", f"The {what} must be one of: {', '.join(options)}.")
    return options[options.index(given)]
