"""An image of a live session: positions and names from above, and each visit's LGEI."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lgei.core.track import Track
from lgei.images.lgei import compute_lgei
from lgei.images.silhouettes import IMAGE_SHAPE
from lgei.recognition.gait.sequential_identification import Identity
from lgei.visualization.style import GREY, PALETTE

TILE_HEIGHT, TILE_WIDTH = IMAGE_SHAPE
TILE_COLUMNS, TILE_ROWS, CAPTION_HEIGHT, GAP = 3, 2, 36, 8  # The last two are in pixels.
MAP_SIZE = TILE_ROWS * (TILE_HEIGHT + CAPTION_HEIGHT) - GAP
TRAIL_S, GRID_M = 4.0, 2
FONT = ImageFont.load_default(13)


class LiveView:
    """Draws the updates of `lgei.live`, and keeps the LGEIs of the latest visits.

    Parameters
    ----------
    center : (float, float)
        The centre of the map, in metres in the sensor's coordinates.
    width_m : float
        The side of the square map.
    title : str
        Shown before the time.
    """

    def __init__(self, center: tuple[float, float], width_m: float, title: str = "") -> None:
        self._center, self._width_m, self._title = np.array(center), width_m, title
        self._tiles: dict[int, tuple[Track, Identity, Image.Image]] = {}

    def render_png(
        self, time_s: float, tracks: Sequence[Track], identities: Mapping[int, Identity]
    ) -> bytes:
        """Draw one update.

        Parameters
        ----------
        time_s, tracks, identities
            The `time`, `tracks` and `identities` of a `LiveUpdate`.

        Returns
        -------
        bytes
            A PNG image.
        """
        for track in tracks:
            lgei_image = Image.fromarray((255 * compute_lgei(track)).astype(np.uint8))
            self._tiles[track.id] = track, identities[track.id], lgei_image
        for track_id in sorted(self._tiles)[: -TILE_COLUMNS * TILE_ROWS]:
            del self._tiles[track_id]

        canvas = Image.new("RGB", (MAP_SIZE + TILE_COLUMNS * (TILE_WIDTH + GAP), MAP_SIZE), "white")
        canvas.paste(self._draw_map(time_s, tracks, identities))
        draw = ImageDraw.Draw(canvas)
        for index, (track, identity, lgei_image) in enumerate(self._tiles.values()):
            row, column = divmod(index, TILE_COLUMNS)
            x, y = (
                MAP_SIZE + GAP + column * (TILE_WIDTH + GAP),
                row * (TILE_HEIGHT + CAPTION_HEIGHT),
            )
            canvas.paste(lgei_image, (x, y))
            caption = f"{_format_label(identity)}\ntrack {track.id}, {track.seconds:.1f} s"
            draw.text((x, y + TILE_HEIGHT), caption, _get_colour(identity), FONT, spacing=1)
        buffer = io.BytesIO()
        canvas.save(buffer, "png", compress_level=3)
        return buffer.getvalue()

    def _draw_map(
        self, time_s: float, tracks: Sequence[Track], identities: Mapping[int, Identity]
    ) -> Image.Image:
        image = Image.new("RGB", (MAP_SIZE, MAP_SIZE), "#f7f7f7")
        draw = ImageDraw.Draw(image)
        low, high = self._center - self._width_m / 2, self._center + self._width_m / 2
        for value in range(GRID_M * int(low.min() // GRID_M), int(high.max()) + 1, GRID_M):
            x, y = self._convert_to_pixels(value, value)
            draw.line([(x, 0), (x, MAP_SIZE)], "#dddddd")
            draw.line([(0, y), (MAP_SIZE, y)], "#dddddd")
            draw.text((x, MAP_SIZE - 2), f"x = {value} m", "#595959", FONT, "md")
            draw.text((2, y), f"y = {value} m", "#595959", FONT, "ld")
        draw.circle(sensor := self._convert_to_pixels(0, 0), 4, "black")
        draw.text((sensor[0] + 8, sensor[1]), "sensor", "black", FONT, "ld")
        for track in tracks:
            positions = track.position[track.times > track.times[-1] - TRAIL_S]
            trail = [self._convert_to_pixels(*position) for position in positions]
            colour, (x, y) = _get_colour(identities[track.id]), trail[-1]
            draw.line(trail, colour, 2)
            draw.circle((x, y), 7, colour)
            draw.text((x, y - 10), _format_label(identities[track.id]), colour, FONT, "md")
        draw.text((MAP_SIZE - 4, 4), f"{self._title} {time_s:.1f} s", "black", FONT, "ra")
        return image

    def _convert_to_pixels(self, x: float, y: float) -> tuple[float, float]:
        right, up = (np.array([x, y]) - self._center) / self._width_m
        return MAP_SIZE * (0.5 + right), MAP_SIZE * (0.5 - up)


def _format_label(identity: Identity) -> str:
    name = identity.name or "unknown"
    return name if identity.subject is None else f"{name}, subject {identity.subject}"


def _get_colour(identity: Identity) -> str:
    colours = PALETTE[:-1]  # The last is yellow, which is illegible as text.
    return GREY if identity.subject is None else colours[(identity.subject - 1) % len(colours)]
