"""Legacy rules that need a fact from the run, and adapters for other libraries."""

from tests.scripts import added_lines, mend
from tests.worker.stand_ins.repos import REPAIR, assert_repaired, with_own_data


def test_a_sibling_import_and_a_norm_of_the_wrong_rank_are_mended(workshop):
    files = {
        "train.py": with_own_data("from nets import norm", batch="x = norm(x)"),
        "nets/__init__.py": "from layers import norm\n",
        "nets/layers.py": "from torch import nn\nnorm = nn.BatchNorm2d(4)\n",
    }
    report = mend(workshop, files)
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["from .layers import norm", "norm = nn.BatchNorm1d(4)", *REPAIR]


def test_a_scripts_own_gym_wrappers_keep_the_old_form_and_no_edit_is_made_for_the_new_one(workshop):
    setup = """
        import gym

        class Doubled(gym.ObservationWrapper):
            def _observation(self, state):
                return np.tile(state, 2)

        env = gym.make("Pendulum-v1")
        np.array(env.reset())
        env = Doubled(gym.wrappers.Monitor(env, "videos"))
        state, reward, done, _ = env.step([0.0])
        assert env.reset().shape == state.shape == (6,)
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "Gym's interface")
