"""Adapters for libraries other than torch."""

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, with_own_data


def test_old_networkx_and_pillow_calls_are_adapted_and_left_in_the_patch(workshop):
    setup = """
        import networkx as nx
        from PIL import Image, ImageDraw, ImageOps

        graph = nx.from_numpy_matrix(nx.to_numpy_matrix(nx.path_graph(3)))
        graph.node[0]["label"] = 1
        assert graph.nodes[0] == {"label": 1} and graph.adjacency_list() == [[1], [0, 2], [1]]
        assert [len(part) for part in nx.connected_component_subgraphs(graph)] == [3]
        graph.edge = "its own"
        assert graph.edge == "its own"
        assert ImageOps.posterize(Image.new("L", (1, 1), 200), 0).getpixel((0, 0)) == 0
        assert Image.fromarray(np.array([[3, -1]], "int8"), mode="L").tobytes() == bytes([3, 255])
        assert min(ImageDraw.Draw(Image.new("L", (9, 9))).textsize("a")) > 0
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "networkx.to_numpy_matrix", "Graph.node")


def test_logging_settings_that_name_a_missing_package_are_left_out(workshop):
    setup = """
        import logging.config

        logging.config.dictConfig({"version": 1, "formatters": {"bright": {"()": "rainbow_lines.Formatter"}}})
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "they need `rainbow_lines`")


def test_old_attrs_pandas_and_scipy_calls_are_adapted(workshop):
    setup = """
        import attr
        import pandas as pd
        from scipy.signal import kaiser

        assert attr.make_class("Settings", {"size": attr.ib(convert=int)})("3").size == 3

        gaps = pd.DataFrame([None, 1, None, 3])
        assert gaps.fillna(method="ffill", limit=4).fillna(0)[0].tolist() == [0, 1, 1, 3]
        assert gaps[0].fillna(method="bfill").tolist() == [1, 1, 3, 3]
        assert np.allclose(kaiser(5, 9.0), np.kaiser(5, 9.0))
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "fillna(method=)", "scipy.signal.kaiser")


def test_a_projects_own_simulator_keeps_the_old_form(workshop):
    setup = """
        import gym

        class Corridor(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(9)

            def reset(self):
                return 3

            def step(self, action):
                return 3 + action, 1.0, False, {}

        if "Corridor-v0" not in gym.envs.registry.env_specs:
            gym.envs.register("Corridor-v0", entry_point=Corridor, max_episode_steps=2)
        env = gym.make("Corridor-v0")
        assert env.reset() == 3 and [env.step(1)[::2] for _ in range(2)] == [(4, False), (4, True)]
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "Gym's interface")


def test_a_simulator_that_is_not_installed_is_a_missing_package(workshop):
    report = mend(workshop, with_own_data('import gym\ngym.make("HopperBulletEnv-v0")'))
    assert report.reason_code == "missing_package" and "Install its simulator" in report.reason


def test_parameters_that_now_need_their_names_are_taken_in_their_old_order(workshop):
    setup = """
        import librosa.util
        from sklearn.metrics import f1_score

        assert librosa.util.fix_length(np.ones(2), 5).shape == (5,)
        assert librosa.util.normalize(np.ones(4), 1).tolist() == [0.25] * 4
        assert f1_score([0, 1, 2], [0, 1, 1], [0], 1, "macro") == 1
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "normalize(norm by position)", "f1_score(labels by position)")


def test_old_librosa_and_msgpack_calls_are_adapted(workshop):
    setup = """
        import librosa, msgpack

        basis = librosa.filters.dct(3, 8)
        assert np.allclose(basis[1], np.cos(np.arange(1, 16, 2) * np.pi / 16) / 2) and np.allclose(basis[0], 8**-0.5)
        assert msgpack.unpackb(msgpack.packb(["a"]), encoding="utf8") == ["a"]
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "librosa.filters.dct", "msgpack.unpackb(encoding=)")


def test_gym_is_known_among_other_imports(workshop):
    setup = "import time, gym\nassert len(gym.make('CartPole-v0').reset()) == 4"
    assert_repaired(mend(workshop, with_own_data(setup)), "Gym's interface")


def test_matplotlibs_colours_can_be_read_as_hex(workshop):
    setup = """
        import matplotlib

        assert matplotlib.rcParams["axes.prop_cycle"].by_key()["color"][0][1:3] == "1f"
    """
    assert_repaired(mend(workshop, with_own_data(setup)))


def test_a_script_that_stops_without_an_adapter_is_not_clean(workshop):
    def report_on(setup):
        return mend(workshop, with_own_data(f"import time\n{setup}").replace("h *= 2", "h = h * 2"))

    report = report_on("start = time.clock()")
    assert (report.verdict, report.reason_code) == ("unverified", "missing_package")
    assert "train.py:11" in report.reason and "no attribute 'clock'" in report.reason
    assert report_on("start = getattr(time, 'clock', time.process_time)()").verdict == "clean"


def test_an_old_albumentations(workshop):
    setup = """
        import albumentations as A
        from albumentations.pytorch import ToTensor
        from albumentations.torch.functional import img_to_tensor

        white = np.full((9, 9, 3), 255, "uint8")
        assert img_to_tensor(white).equal(torch.ones(3, 9, 9))
        steps = [A.RandomResizedCrop(6, 6), A.RandomSizedCrop((3, 5), height=4, width=4), A.OneOf([A.Flip()])]
        pair = A.Compose([*steps, ToTensor()])(image=white, mask=white[..., 0])
        assert pair["image"].equal(torch.ones(3, 4, 4)) and pair["mask"].equal(torch.ones(1, 4, 4))
    """
    batch = "x = torch.tensor(jitter(image=x.numpy().clip(0, 1))['image'])"  # from generators of its own
    source = with_own_data(f"{setup}    jitter = A.RandomBrightnessContrast(p=1)", batch=batch)
    assert_repaired(mend(workshop, source), "albumentations.torch", "Flip", "(height, width)")


def test_a_score_is_a_number_of_numpys_where_the_script_takes_its_item(workshop):
    setup = """
        from sklearn import metrics

        share = metrics.accuracy_score([1, 0], [1, 1]).item()
        assert share == 0.5 and metrics.f1_score([1, 0], [1, 1], None, 1) > 0
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "accuracy_score, as a number")
