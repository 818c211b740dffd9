"""`nvidia-smi` for a script that asks it for a free card. It shows one, idle, in the layout that old scripts parse."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..patching import wrap
from .hooks import Note

_NAME = "nvidia-smi"
PROGRAM = r"""#!/bin/sh
fields=$(echo "$*" | sed -n 's/.*--query-gpu[= ]\([^ ]*\).*/\1/p' | tr , ' ')
case "$*" in *nounits*) ;; *) size=' MiB' share=' %';; esac
for field in $fields; do
    case $field in
        memory.used) value="1$size";;
        memory.*) value="16000$size";;
        utilization.*) value="0$share";;
        index) value=0;;
        *) value=1;;
    esac
    head=${head:+$head, }$field row=${row:+$row, }$value
done
case " $* " in
    *--query-gpu*noheader* | *noheader*--query-gpu*) echo "$row";;
    *--query-gpu*) printf '%s\n' "$head" "$row";;
    *--query-compute-apps* | *' pmon '*) ;;
    *' -L '* | *--list-gpus*) echo 'GPU 0: Stand-in (UUID: GPU-0)';;
    *' -x '* | *--xml-format*) printf '%s' '<nvidia_smi_log><driver_version>440.00</driver_version><gpu>' \
        '<product_name>Stand-in</product_name><persistence_mode>Disabled</persistence_mode><fb_memory_usage>' \
        '<total>16000 MiB</total><used>1 MiB</used><free>15999 MiB</free></fb_memory_usage></gpu></nvidia_smi_log>';;
    *' -q '*) printf '%s\n' 'GPU 00000000:00:00.0' '    FB Memory Usage' \
        '        Total : 16000 MiB' '        Used  : 1 MiB' '        Free  : 15999 MiB';;
    *) cat <<TABLE;;
+-----------------------------------------------------------------------------+
| NVIDIA-SMI 440.00       Driver Version: 440.00       CUDA Version: 10.2     |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |
|===============================+======================+======================|
|   0  Stand-in            Off  | 00000000:00:00.0 Off |                    0 |
|  0%   30C    P8     1W / 250W |      1MiB / 16000MiB |      0%      Default |
+-------------------------------+----------------------+----------------------+

+-----------------------------------------------------------------------------+
| Processes:                                                       GPU Memory |
|  GPU       PID   Type   Process name                             Usage      |
|=============================================================================|
|  No running processes found                                                 |
+-----------------------------------------------------------------------------+
TABLE
esac
"""


def install(folder: Path, note: Note) -> None:
    def launch(at: int, start: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if _NAME in str(args[at] if len(args) > at else kwargs.get("args")) and not shutil.which(_NAME):
            folder.mkdir(exist_ok=True)
            (folder / _NAME).write_text(PROGRAM)
            (folder / _NAME).chmod(0o755)
            os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{folder}"
            note(f"logger:{_NAME}", f"`{_NAME}` is missing. One that shows a single idle GPU stood in.")
        return start(*args, **kwargs)

    wrap(subprocess.Popen, "__init__", partial(launch, 1))
    wrap(os, "system", partial(launch, 0))
