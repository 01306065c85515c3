import io

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

from lgei.visualization import plots


def test_sensor_colour_does_not_depend_on_row_order():
    table = pd.DataFrame(
        {"sequence": "F4", "sensor": ["VLP-16", "HDL-64E"], "accuracy": [0.6, 0.8]}
    ).assign(low=0.5, high=0.9)
    ax = Figure().subplots()
    plots.plot_interval_bars(ax, table, x="sequence")
    assert {bar.get_height(): to_hex(bar.get_facecolor()).upper() for bar in ax.patches} == {
        0.6: plots.SENSOR_COLOURS["VLP-16"],
        0.8: plots.SENSOR_COLOURS["HDL-64E"],
    }


def test_confusion_is_normalised_by_true_class():
    ax = Figure().subplots()
    plots.plot_confusion(ax, pd.DataFrame([[3, 1], [0, 10]]))
    assert {text.get_position(): text.get_text() for text in ax.texts} == {
        (0, 0): "75",
        (1, 0): "25",
        (1, 1): "100",
    }


def test_quantised_png_is_smaller_and_close_to_the_original():
    figure = Figure()
    figure.subplots().scatter(*np.random.default_rng(0).random((2, 500)))
    full = io.BytesIO()
    figure.savefig(full, format="png", bbox_inches="tight")
    compact = plots.encode_png(figure)
    before, after = (
        np.array(Image.open(f).convert("RGB"), int) for f in (full, io.BytesIO(compact))
    )
    assert len(compact) < len(full.getvalue()) / 2
    assert np.abs(before - after).max() < 16
    assert (after[0, 0] == 255).all()
