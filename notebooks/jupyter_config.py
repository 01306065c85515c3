"""The JupyterLab settings of `make lab`."""

from pathlib import Path

from lgei.study.run_notebooks import remove_widget_views


def prepare_save(model, **_):
    if model["type"] == "notebook":
        remove_widget_views(model["content"])


config = get_config()  # noqa: F821
# The project is the root, so that the notebooks' links to results/ and docs/ resolve.
config.ServerApp.root_dir = str(Path.cwd())
config.LabApp.default_url = "/lab/tree/notebooks"
config.ContentsManager.pre_save_hook = prepare_save
