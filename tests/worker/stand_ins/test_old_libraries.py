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
        assert min(ImageDraw.Draw(Image.new("L", (9, 9))).textsize("a")) > 0
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "networkx.to_numpy_matrix", "Graph.node")


def test_logging_settings_that_name_a_missing_package_are_left_out(workshop):
    setup = """
        import logging.config

        logging.config.dictConfig({"version": 1, "formatters": {"bright": {"()": "rainbow_lines.Formatter"}}})
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "they need `rainbow_lines`")


def test_old_pandas_and_scipy_calls_are_adapted(workshop):
    setup = """
        import pandas as pd
        from scipy.signal import kaiser

        gaps = pd.DataFrame([None, 1, None, 3])
        assert gaps.fillna(method="ffill", limit=4).fillna(0)[0].tolist() == [0, 1, 1, 3]
        assert gaps[0].fillna(method="bfill").tolist() == [1, 1, 3, 3]
        assert np.allclose(kaiser(5, 9.0), np.kaiser(5, 9.0))
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "fillna(method=)", "scipy.signal.kaiser")
