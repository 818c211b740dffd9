"""What scripts ask about their machine, and a sandbox has no answer to: its user, its address and its locales."""

from __future__ import annotations

import locale
import os
import pwd
import socket
from collections.abc import Callable
from typing import Any

from ..patching import wrap
from ..sites import Sites
from .hooks import Note, called_by_script


def install(sites: Sites, note: Note) -> None:
    user, home = os.environ["USER"], os.environ["HOME"]
    account = pwd.struct_passwd((user, "x", os.getuid(), os.getgid(), "", home, "/bin/sh"))

    def or_else(owner: object, name: str, error: type[Exception], answer: Callable[..., object]) -> None:
        def ask(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            try:
                return real(*args, **kwargs)
            except error:
                if not called_by_script(sites):  # a library may be trying what there is
                    raise
                note(f"machine:{name}", f"`{name}` has no answer here, and got a made-up one.")
                return answer(*args, **kwargs)

        wrap(owner, name, ask)

    def address(look_up: Callable[[str], str], name: str) -> str:
        if name != socket.gethostname():
            return look_up(name)
        note("machine:address", "The machine's own address was 127.0.0.1.")
        return "127.0.0.1"

    or_else(os, "getlogin", OSError, lambda: user)
    or_else(pwd, "getpwuid", KeyError, lambda _: account)
    or_else(locale, "setlocale", locale.Error, lambda *_, **__: "C.UTF-8")
    wrap(socket, "gethostbyname", address)
