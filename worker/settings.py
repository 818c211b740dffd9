"""Settings that are environment variables: the field `job_seconds` is GRADMEND_JOB_SECONDS."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from worker.task_spec import InputRefused

_USAGE = partial(InputRefused, "usage")


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRADMEND_", env_ignore_empty=True, frozen=True)

    @classmethod
    def read(cls, refusal: Callable[[str], Exception] = _USAGE, **given: Any) -> Self:
        """Raises `refusal`, with a message that names each variable that is not valid."""
        try:
            return cls(**given)
        except ValidationError as error:
            faults = (f"GRADMEND_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
            raise refusal(" ".join(faults)) from error
