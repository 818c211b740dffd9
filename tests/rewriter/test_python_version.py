"""Which Python a README names."""

import pytest

from rewriter.sources import Sources
from rewriter.version_pins import names_only_python3


@pytest.mark.parametrize(
    ("text", "is_only_3"),
    [
        ("pytorch 0.3+, python 3.5, numpy", True),
        ("Run `python3 train.py`.", True),
        ("Python 2.7 or 3.6", False),
        ("Python 3.6/2.7", False),
        ("Tested with Python 3.6. It should work with Python 2 as well.", False),
        ("python train.py --layers 3", False),
    ],
)
def test_a_readme_rules_out_python_2_only_by_naming_3_alone(tmp_path, text, is_only_3):
    (tmp_path / "README.md").write_text(text)
    assert names_only_python3(Sources(tmp_path)) == is_only_3
