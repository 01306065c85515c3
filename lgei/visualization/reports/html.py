"""Render self-contained HTML pages."""

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lgei.visualization.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(template: str, path: Path, /, **context: object) -> None:
    """Render `template` to `path`. The values in `context` are escaped."""
    page = _TEMPLATES.get_template(template).render(context)
    path.write_text(page, encoding="utf-8", errors="replace")  # File names may not be Unicode.


def encode_png_uri(image: NDArray[np.uint8] | NDArray[np.bool_]) -> str:
    """Encode a binary, grey or RGB `image` as a data URI."""
    png = io.BytesIO()
    Image.fromarray(image).save(png, "png", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
