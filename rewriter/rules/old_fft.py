"""`torch.rfft`, `torch.fft(...)` and `torch.stft`, from before complex tensors."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, is_constant, is_unpacking, keyword, number, variable
from rewriter.rules._evidence import RAISED, raised, removed_calls

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_SIGNATURES = {
    "fft": ["input", "signal_ndim", "normalized"],
    "ifft": ["input", "signal_ndim", "normalized"],
    "rfft": ["input", "signal_ndim", "normalized", "onesided"],
    "irfft": ["input", "signal_ndim", "normalized", "onesided", "signal_sizes"],
}
_SUFFIXES = {1: "", 2: "2", 3: "n"}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for name, signature in _SIGNATURES.items():
        for call, given in removed_calls(file, context, name, signature):
            yield Hit(
                call,
                f"The function `torch.{name}` was removed.",
                "Use the `torch.fft` module, with `view_as_real` and `view_as_complex` for pairs of real numbers.",
                _transform(file, call, name, given),
            )
    for call in file.calls("torch.stft"):
        if not argument(call, 9, "return_complex") and not is_unpacking(call):
            yield _stft(file, context, call, argument(call, 0, "input"), argument(call, 4, "window"))
    for call, signal in file.method_calls("stft"):
        if raised(context, file, call, "stft requires the return_complex parameter"):
            yield _stft(file, context, call, signal, argument(call, 3, "window"))


def _flag(given: dict[str, ast.expr], name: str, default: bool) -> bool | None:
    if name not in given:
        return default
    return next((value for value in (True, False) if is_constant(given[name], value)), None)


def _transform(file: SourceFile, call: ast.Call, name: str, given: dict[str, ast.expr]) -> Edit | None:
    rank = number(given.get("signal_ndim"))
    normalized, onesided = _flag(given, "normalized", False), _flag(given, "onesided", True)
    if rank not in _SUFFIXES or "input" not in given or normalized is None or onesided is None:
        return None
    if not isinstance(call.func, ast.Attribute):
        return None
    if name == "irfft" and not (onesided and "signal_sizes" in given):
        return partial(_sized_by_its_spectrum, file, call, given["input"], int(rank), normalized, onesided)
    function = (name if onesided else "fft") + _SUFFIXES[int(rank)]

    def edit(editor: Editor) -> None:
        torch, parts = editor.name("torch", call), [given["input"]]
        arguments = ["{0}" if name == "rfft" else f"{torch}.view_as_complex({{0}}.contiguous())"]
        if name == "irfft":
            arguments.append("n={1}[0]" if rank == 1 else "s={1}")
            parts.append(given["signal_sizes"])
        arguments += ["dim=(-3, -2, -1)"] if rank == 3 else []
        arguments += [f"norm={file.quoted('ortho', call)}"] if normalized else []
        code = f"{torch}.fft.{function}({', '.join(arguments)})"
        editor.replace(call, code if name == "irfft" else f"{torch}.view_as_real({code})", *parts)

    return edit


def _sized_by_its_spectrum(
    file: SourceFile, call: ast.Call, spectrum: ast.expr, rank: int, normalized: bool, onesided: bool, editor: Editor
) -> None:
    """A one-sided spectrum used to give an odd length. Of a two-sided one, the first half was read."""
    torch, name = editor.name("torch", call), "{0}" if variable(spectrum) else "spectrum"
    last = f"2 * {name}.size(-2) - 1" if onesided else f"{name}.size(-2)"
    sides = ", ".join([*(f"{name}.size({-axis})" for axis in range(rank + 1, 2, -1)), last])
    size = f"n={last}" if rank == 1 else f"s=({sides})"
    norm = f", norm={file.quoted('ortho', call)}" * normalized
    code = f"{torch}.fft.irfft{_SUFFIXES[rank]}({torch}.view_as_complex({name}.contiguous()), {size}{norm})"
    editor.replace(call, code if variable(spectrum) else f"(lambda spectrum: {code})({{0}})", spectrum)


def _keeps_a_window_on_the_cpu(file: SourceFile) -> bool:
    """As a plain attribute, which `.cuda()` does not move. `stft` used to copy it to the signal's device."""
    values = (each.value for each in file.nodes(ast.Assign) if isinstance(each.targets[0], ast.Attribute))
    calls = (each for each in values if isinstance(each, ast.Call) and not keyword(each, "device"))
    return any(re.fullmatch(r"torch\.\w+_window|getattr\(torch, \w*win\w*\)", file.code(each.func)) for each in calls)


def _stft(file: SourceFile, context: Context, call: ast.Call, signal: ast.expr | None, window: ast.expr | None) -> Hit:
    is_certain = context.old_torch.at_most(1, 13) is not False

    def edit(editor: Editor) -> None:
        if signal and window and variable(signal) and variable(window) and _keeps_a_window_on_the_cpu(file):
            editor.replace(window, f"{{0}}.to({file.code(signal)}.device)", window)
        editor.set_keyword(call, "return_complex", "True")
        editor.replace(call, editor.name("torch.view_as_real", call) + "({0})", call)

    advice = "Pass `return_complex=True`, and take `torch.view_as_real` of the result."
    return Hit(call, "`torch.stft` of a real signal now needs `return_complex`.", advice, edit if is_certain else None)


def examples() -> Iterator[Example]:
    yield fixed("y = torch.rfft(x, 1, normalized=True)", "y = torch.view_as_real(torch.fft.rfft(x, norm='ortho'))")
    yield fixed("y = torch.rfft(x, 2, onesided=False)", "y = torch.view_as_real(torch.fft.fft2(x))")
    yield fixed(
        "y = torch.ifft(x, 2)", "y = torch.view_as_real(torch.fft.ifft2(torch.view_as_complex(x.contiguous())))"
    )
    yield fixed(
        "y = torch.irfft(x, 2, signal_sizes=size)",
        "y = torch.fft.irfft2(torch.view_as_complex(x.contiguous()), s=size)",
    )
    yield fixed(
        "y = torch.irfft(x, 1, onesided=False)",
        "y = torch.fft.irfft(torch.view_as_complex(x.contiguous()), n=x.size(-2))",
    )
    yield fixed("y = torch.stft(x, 512)", "y = torch.view_as_real(torch.stft(x, 512, return_complex=True))")
    yield fixed(
        "self.window = torch.hann_window(512)\ny = torch.stft(x, 512, window=self.window)",
        "self.window = torch.hann_window(512)\n"
        "y = torch.view_as_real(torch.stft(x, 512, window=self.window.to(x.device), return_complex=True))",
    )
    yield fixed(
        "y = torch.irfft(x, 1)", "y = torch.fft.irfft(torch.view_as_complex(x.contiguous()), n=2 * x.size(-2) - 1)"
    )
    yield fixed(
        "y = torch.irfft(2 * torch.rfft(x, 2, onesided=False), 2, onesided=False)",
        "y = (lambda spectrum: torch.fft.irfft2(torch.view_as_complex(spectrum.contiguous()), "
        "s=(spectrum.size(-3), spectrum.size(-2))))(2 * torch.view_as_real(torch.fft.fft2(x)))",
    )
    facts = {RAISED: {"x.rfft": "AttributeError: 'Tensor' object has no attribute 'rfft'"}}
    yield fixed("y = x.rfft(1)", "y = torch.view_as_real(torch.fft.rfft(x))", facts=facts)
    start, facts = (
        "wave = torch.arange(8.0)\n",
        {RAISED: {"wave.stft(4)": "stft requires the return_complex parameter"}},
    )
    after = "y = torch.view_as_real(wave.stft(4, return_complex=True))"
    yield fixed(start + "y = wave.stft(4)", start + after, facts=facts)
    yield reported("y = torch.irfft(x, rank)")
    yield left_alone("y = plan.rfft(1)")
    yield left_alone("y = torch.fft.rfft(x)")


RULE = Rule(
    id="old-fft",
    summary="`torch.rfft`, `irfft`, `fft(...)`, `ifft`, `stft`",
    why="The old functions held a complex number as a last dimension of size 2. The `torch.fft` module uses complex "
    "tensors, so the edit converts on the way in and out, and the code around it sees the shapes that it always "
    "did. With `onesided=False`, `irfft` read only the first half of a signal's spectrum. The edit keeps those "
    "values, and gives their true gradient, which the old function gave only for a symmetric spectrum. "
    "For an image, its values too were defined only for such a spectrum.",
    changed_in="torch 1.8, 2.0",
    effect="error",
    fix="safe",
    screen=("fft", "stft"),
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
