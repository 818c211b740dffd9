"""Imports that worked on the author's machine."""

import sysconfig
import venv

import pytest

from tests.generated import projects
from tests.scripts import added_lines, mend
from tests.worker.stand_ins.repos import REPAIR, assert_repaired, with_own_data
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox
from worker.sandbox.equipment import Equipment, Python
from worker.task_spec import TaskSpec


def test_a_script_in_a_subfolder_finds_the_projects_package(workshop):
    files = {"tools/train.py": with_own_data("from nets.scale import SCALE"), "nets/scale.py": "SCALE = 2\n"}
    with projects.on_disk(files) as folder:
        assert_repaired(workshop.mend(folder, TaskSpec(entry="tools/train.py")), "PYTHONPATH")


def test_no_path_is_guessed_between_two_modules_of_one_name(workshop):
    files = {"train.py": with_own_data("from scale import SCALE"), "a/scale.py": "SCALE = 2\n", "b/scale.py": ""}
    report = mend(workshop, files)
    assert (report.verdict, report.substitutions) == ("failed", [])
    assert "'scale'" in report.reason
    lines = report.reason.partition("\n\n")[2]
    assert lines == 'env = { PYTHONPATH = "a" }'
    assert_repaired(mend(workshop, {**files, "gradmend.toml": lines}))


def test_an_unused_import_of_a_module_that_the_project_lost_is_removed(workshop):
    report = mend(workshop, {"train.py": with_own_data("from nets.old import hinge"), "nets/__init__.py": ""})
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR)
    assert "-from nets.old import hinge" in report.patch


def with_a_package(folder, source, path="outdated.py"):
    """A workshop whose Python has the module `outdated`."""
    venv.create(folder)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "torch.pth").write_text(sysconfig.get_path("purelib"))
    (packages / path).parent.mkdir(exist_ok=True)
    (packages / path).write_text(source)
    return Workshop(Sandbox(Limits(), True, Equipment(Python.at(str(folder)))))


def test_a_package_gets_the_names_that_numpy_dropped_and_the_script_does_not(tmp_path):
    source = "import numpy\nfrom collections import Iterable\nhalf = lambda: (numpy.float_(0.5), numpy.sctypes)"
    with with_a_package(tmp_path, source) as workshop:
        assert_repaired(mend(workshop, with_own_data("import outdated\noutdated.half()")), "numpy.float_", "Iterable")
        report = mend(workshop, with_own_data("import outdated\neval('np.' + 'float_')"))
    assert report.verdict != "verified" and "float_" in report.reason


def test_a_module_is_not_taken_for_the_package_that_it_wraps(workshop):
    files = {"tools/__init__.py": "", "tools/rouge.py": "from rouge.utils import log\n"}
    assert_repaired(mend(workshop, {"train.py": with_own_data("import tools.rouge"), **files}), "`rouge` cannot")


def test_code_of_an_old_protoc_gets_the_variable_that_its_error_names(workshop):
    check = "assert os.environ.get('PROTOCOL_BUFFERS_PYTHON_' + 'IMPLEMENTATION') == 'python', 'Descriptors cannot be'"
    assert_repaired(mend(workshop, with_own_data(check)), "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION")


def test_a_package_that_needs_pkg_resources_is_told_where_to_get_it(tmp_path):
    with with_a_package(tmp_path, "raise ModuleNotFoundError(\"No module named 'pkg_resources'\")") as workshop:
        report = mend(workshop, with_own_data("import outdated", batch="x = outdated.jitter(x)"))
    assert "install `setuptools<81`" in report.reason


def test_one_module_of_a_package_that_fails_to_load_is_named_only_if_it_is_used(tmp_path):
    setup = "from outdated.scores import Bleu"
    with with_a_package(tmp_path, "from os import TOKENIZERS", "outdated/scores.py") as workshop:
        assert_repaired(mend(workshop, with_own_data(setup)), "`outdated.scores` cannot be imported")
        report = mend(workshop, with_own_data(setup, batch="Bleu()"))
    assert "'outdated.scores' is installed, but fails to load" in report.reason and "TOKENIZERS" in report.reason


def test_a_package_that_fails_to_load_is_named_only_if_it_is_used(tmp_path):
    with with_a_package(tmp_path, "raise OSError('built for another torch')") as workshop:
        assert_repaired(mend(workshop, with_own_data("import outdated")), "`outdated` cannot be imported")
        report = mend(workshop, with_own_data("import outdated", batch="x = outdated.jitter(x)"))
    assert report.verdict == "failed" and "'outdated' is installed, but fails to load" in report.reason
    assert "OSError: built for another torch" in report.reason


def test_a_removed_import_moves_to_the_function_that_uses_it(workshop):
    setup = "from torch.utils.serialization import load_lua\ndef convert():\n    return load_lua('vgg.t7')"
    report = mend(workshop, with_own_data(setup))
    assert report.verdict == "verified" and any("never reached" in each for each in report.caveats)
    assert added_lines(report.patch) == ["from torch.utils.serialization import load_lua", *REPAIR]
    called = mend(workshop, with_own_data(f"{setup}\nconvert()"))
    assert called.verdict != "verified" and "load_lua" in called.reason


def test_a_project_imports_itself_by_the_name_of_its_folder(workshop):
    files = {"train.py": with_own_data("from Speech.text.symbols import PAD"), "text/symbols.py": "PAD = 0\n"}
    assert_repaired(mend(workshop, files), "imports itself as `Speech`")
    other = mend(workshop, files | {"train.py": with_own_data("from Speech.sound import RATE\nRATE + 1")})
    assert other.reason_code == "missing_package"


def test_a_name_that_the_projects_own_module_lacks_is_its_own_bug(workshop):
    files = {"train.py": with_own_data("from own import digits\ndigits()"), "own.py": "X = 1\n"}
    assert "own module has no such name" in mend(workshop, files).reason


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        ("from own import *\nprint(size0)", "Nothing in that file defines the name"),
        ("class Batches:\n    pass\nlen(Batches())", "own class has no `__len__`"),
        ("class Net:\n    def __init__(self, a, b): ...\nNet(2 * 3)", "does not match the project's own"),
        ("class Job:\n    def run(self): self.run = True\njob = Job()\njob.run()\njob.run()", "hides the method"),
        ("import socket\n{'mine': 1}[socket.gethostname()]", "by the machine's name"),
        ("assert os.path.isfile('tools/bleu.perl'), 'Moses not found'", "The script raises this itself"),
    ],
)
def test_the_reason_says_what_the_script_itself_lacks(workshop, setup, advice):
    assert advice in mend(workshop, {"train.py": with_own_data(setup), "own.py": "size = 1\n"}).reason


def test_a_name_that_a_star_may_have_brought_is_not_called_the_scripts_bug(workshop):
    assert "on any torch" not in mend(workshop, with_own_data("from torch import *\ngesv")).reason


def test_options_that_a_library_may_have_added_are_not_called_the_scripts_bug(workshop):
    setup = "class Net:\n    def __init__(self, side): ...\nNet(\n    3,\n    **{'added': 1},\n)"
    assert "on any torch" not in mend(workshop, with_own_data(setup)).reason


def test_a_folder_of_the_projects_is_found_behind_an_installed_package(workshop):
    files = {"train.py": with_own_data("from yaml.own import SIZE\nassert SIZE == 3"), "yaml/own.py": "SIZE = 3\n"}
    assert_repaired(mend(workshop, files), "An installed `yaml` hides the project's")


def test_an_override_may_narrow_its_signature_as_it_once_could(workshop):
    setup = """
        from overrides import overrides

        class Layer(nn.Module):
            @overrides
            def forward(self, x: int): ...
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "@overrides")


def test_a_library_that_looks_for_an_absent_package_has_not_used_it(workshop):
    setup = """
        import tensorflow
        from matplotlib import pyplot

        pyplot.plot(np.zeros(3), [1, 2, 3])
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "`tensorflow` cannot be imported")


def test_nobody_is_told_to_install_what_only_tensorflow_1_had(workshop):
    report = mend(workshop, with_own_data("import tensorflow as tf\nsettings = tf.contrib.training.HParams(size=4)"))
    assert report.reason_code == "missing_package" and "ended with TensorFlow 1" in report.reason
