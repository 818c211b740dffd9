from types import ModuleType

import pytest

from worker.probe.standins.hooks import when_asked_for


def test_a_lazy_member_is_loaded_and_changed_only_at_its_first_use():
    package, loaded = ModuleType("package"), []

    def load(name):
        if name not in ("load", "stft"):
            raise AttributeError(name)
        loaded.append(name)
        return name

    package.__getattr__ = load
    when_asked_for(package, ["load", "stft"], lambda name: setattr(package, name, getattr(package, name).upper()))

    assert loaded == []
    assert (package.load, package.load, loaded) == ("LOAD", "LOAD", ["load"])
    assert package.stft == "STFT"
    with pytest.raises(AttributeError):
        _ = package.absent


def test_a_member_that_is_there_is_changed_at_once():
    package = ModuleType("package")
    package.load, package.__getattr__ = "load", lambda name: name
    when_asked_for(package, ["load"], lambda name: setattr(package, name, "LOAD"))
    assert package.load == "LOAD"
