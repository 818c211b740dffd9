from tests.scripts import judge_edit, mend, training

FAULTY = training("h = first(x).sigmoid()\nh *= 2")


def test_a_repair_lists_each_module(workshop):
    rows = mend(workshop, FAULTY).agreement
    assert [(row.module, row.parameters, row.agrees) for row in rows] == [("first", 2, True), ("second", 2, True)]


def test_a_wrong_patch_shows_which_module_is_off(workshop):
    first, second = judge_edit(workshop, FAULTY, ("h *= 2", "h = h.detach() * 2")).agreement
    assert (first.module, first.agrees, first.error) == ("first", False, 1)
    assert (second.module, second.agrees, second.error) == ("second", True, 0)
