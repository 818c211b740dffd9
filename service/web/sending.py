"""The main form: from its files, folder or pasted code to a job, or to a refusal that loses nothing."""

from __future__ import annotations

import io
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO, cast

from starlette.datastructures import FormData, UploadFile

from service.submit import MAX_PATCH_MB, MB, submit
from service.web.browser import text_of
from service.web.site import Site
from service.web.tables import KeptFileRow
from service.web.typed import Typed
from service.web.view.text import showable
from worker.task_spec import InputRefused

LEFT_OUT_FOLDERS = (".git", ".hg", ".venv", "venv", "__pycache__", "node_modules", ".ipynb_checkpoints")
_FAULTS_OF_THE_UPLOAD = ("bad_filename", "broken_archive", "unsafe_archive", "too_large", "too_many_files")
_FAULTS_OF_A_SCRIPT = ("empty_file", "not_python", "syntax_error", "bad_notebook")


@dataclass(frozen=True)
class _File:
    name: str
    content: BinaryIO
    kept: KeptFileRow | None = None


class Sending(ExitStack):
    """One press of the button. It holds its files open until it is left."""

    def __init__(self, site: Site, owner: str | None, form: FormData) -> None:
        super().__init__()
        self._site, self._owner, self._form = site, owner, form
        self.typed = Typed.of(form)
        self._files: dict[str, _File | None] = {}  # by the field that names it once it is kept

    def gather(self) -> None:
        uploads, patches = self._uploads("file") + self._uploads("folder"), self._uploads("patch_file")
        self._files["kept_file"] = self._packed(uploads) if uploads else self._kept("kept_file")
        self._files["kept_patch"] = patches[0] if patches else self._kept("kept_patch")

    def submit(self) -> str:
        """Returns the job's id, or raises InputRefused or OverLimit."""
        if any(text_of(self._form, field) and file is None for field, file in self._files.items()):
            raise InputRefused("not_found", "The file that you sent earlier is no longer kept. Add it again.")
        patch, project = self._patch(), self._files["kept_file"]
        if self.typed.code.strip():
            if project:
                raise InputRefused("two_sources", "There is both a file and pasted code. Keep one of them.")
            project = _File(self.typed.pasted_name(patch), _as_file(self.typed.code))
        if project is None:
            raise InputRefused("not_found", "Add a file or a folder, or paste your code.")
        job_id = submit(
            self._site.backend, self.typed.submission(project.name, project.content, patch), owner=self._owner
        )
        for file in self._files.values():
            if file and file.kept:
                self._site.kept_files.drop(file.kept)
        return job_id

    def keep_files(self, refusal_code: str) -> dict[str, KeptFileRow]:
        """Those that another try could use, by field."""
        project = self._files.get("kept_file")
        is_archive = project and project.name.lower().endswith((".zip", "gz"))
        if refusal_code in _FAULTS_OF_THE_UPLOAD or (refusal_code in _FAULTS_OF_A_SCRIPT and not is_archive):
            self._files["kept_file"] = None
        return {
            field: file.kept or self._site.kept_files.keep(self._owner, showable(file.name), file.content)
            for field, file in self._files.items()
            if file
        }

    def _patch(self) -> bytes | None:
        file, pasted = self._files["kept_patch"], self.typed.patch.strip()
        if file and pasted:
            raise InputRefused("two_sources", "There is both a patch file and a pasted patch. Keep one of them.")
        if file:
            if len(patch := file.content.read(MAX_PATCH_MB * MB + 1)) > MAX_PATCH_MB * MB:
                self._files["kept_patch"] = None
                raise InputRefused("bad_patch", f"The patch is over {MAX_PATCH_MB} MB.")
            return patch
        return _as_file(self.typed.patch).read() if pasted else None

    def _uploads(self, field: str) -> list[_File]:
        # A browser sends a file input that was left alone as an empty file without a name.
        given = [each for each in self._form.getlist(field) if isinstance(each, UploadFile)]
        return [_File(each.filename, each.file) for each in given if each.filename]

    def _kept(self, field: str) -> _File | None:
        kept = self._site.kept_files.find(self._owner, text_of(self._form, field))
        return _File(kept.filename, self.enter_context(self._site.kept_files.opened(kept)), kept) if kept else None

    def _packed(self, files: list[_File]) -> _File:
        """A browser sends a folder as many files, each named by its path."""
        if len(files) == 1 and "/" not in files[0].name:
            return files[0]
        archive = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members:
            for name, file in {each.name: each for each in files}.items():
                if set(name.split("/")[1:-1]).isdisjoint(LEFT_OUT_FOLDERS):
                    with members.open(name, "w", force_zip64=True) as member:
                        shutil.copyfileobj(file.content, member)
        archive.seek(0)
        top, *others = {file.name.partition("/")[0] for file in files}
        return _File(f"{'project' if others else top}.zip", cast(BinaryIO, archive))


def _as_file(pasted: str) -> BinaryIO:
    """Copying often drops the last line break, without which a patch is corrupt."""
    return io.BytesIO((pasted.removesuffix("\n") + "\n").encode())
