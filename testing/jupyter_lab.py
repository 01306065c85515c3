"""Run JupyterLab for browser tests."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect

TIMEOUT_MS = 240_000


@contextmanager
def serve_notebook(notebook, tmp_path):
    """Yield the URL of a copy of `notebook`, in a JupyterLab configured as by `make lab`."""
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/method.md").write_text("# Linked page")
    shutil.copy(notebook, tmp_path / "notebooks")
    variables = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    options = [
        f"--config={notebook.with_name('jupyter_config.py')}",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(variables, str(tmp_path / ".jupyter")),
    ) as server:
        try:
            for _ in range(TIMEOUT_MS // 200):
                time.sleep(0.2)
                if any(tmp_path.glob(".jupyter/*-open.html")) or server.poll() is not None:
                    break
            server_info = json.loads(next(tmp_path.glob(".jupyter/jpserver-*.json")).read_text())
            url, token = server_info["url"], server_info["token"]
            yield f"{url}lab/tree/notebooks/{notebook.name}?token={token}"
        finally:
            server.terminate()


def open_notebook(page, url):
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    page.goto(url)
    expect(page.locator(".jp-StatusBar-Widget")).to_contain_text("Idle")
