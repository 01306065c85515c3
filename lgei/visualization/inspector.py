"""A widget that shows each step from points to an LGEI, ADM or AXOR."""

import io
from collections.abc import Mapping
from dataclasses import replace

import ipywidgets as widgets
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lgei.core.track import Track
from lgei.images.silhouettes import IMAGE_SHAPE, PAPER_CONFIG, SilhouetteConfig
from lgei.visualization.inspector_panels import (
    PANEL_TITLES,
    find_longest_stride,
    force_cycle_count,
    render_panels,
)
from lgei.visualization.plots import get_sensor_colour

PANEL_HEIGHT, PANEL_WIDTH = IMAGE_SHAPE
LEFT_MARGIN, TOP_MARGIN, PANEL_GAP, CAPTION_HEIGHT = 44, 22, 8, 28  # Pixels.
FONT = ImageFont.load_default(13)


class Inspector(widgets.VBox):
    """Controls above an image. Without a kernel, only the image is shown.

    Parameters
    ----------
    track_sets : dict of str to list of Track
        The tracks at each position of the distance control.
    config, window_s, names, simulated
        See `lgei.inspect`.
    """

    def __init__(
        self,
        track_sets: dict[str, list[Track]],
        config: SilhouetteConfig,
        window_s: float,
        names: Mapping[int, str],
        simulated: bool,
    ) -> None:
        self.track_sets, self.config, self.window_s = track_sets, config, window_s
        self.simulated = simulated
        all_tracks = [track for tracks in track_sets.values() for track in tracks]
        self.names = {t.id: names.get(t.id, f"track {t.id}") for t in all_tracks}
        options = [(self.names[track_id], track_id) for track_id in sorted(self.names)]
        first = all_tracks[0]
        self.person = widgets.Dropdown(description="person", options=options, value=first.id)
        self.other = widgets.Dropdown(description="compare with", options=[("", None), *options])
        self.distance = widgets.SelectionSlider(
            description="distance", options=list(track_sets), disabled=len(track_sets) == 1
        )
        self.rotation = widgets.IntSlider(30, -180, 180, step=5, description="rotation (°)")
        self.frame, self.play = widgets.IntSlider(description="frame"), widgets.Play()
        # The cycles control applies to the sensor with the widest beam spacing.
        sparsest = max(all_tracks, key=PAPER_CONFIG.compute_cycle_count)
        self._controlled_sensor = sparsest.sensor
        self.settings = {
            "plane": _create_dropdown("plane", list(PANEL_TITLES), config.plane),
            "reading": _create_dropdown("reading", ["stacked", "alternating"], config.reading),
            "kernel_width": _create_slider("kernel width", config.kernel_width, minimum=1),
            "kernel_height": _create_slider("kernel height", config.kernel_height, minimum=1),
            "cycles": _create_slider("cycles", config.compute_cycle_count(sparsest), minimum=0),
        }
        self.image = widgets.Image(format="png", layout={"align_self": "flex-start"})
        widgets.jslink((self.play, "value"), (self.frame, "value"))
        controls = [self.person, self.other, self.distance, self.rotation, self.frame, self.play]
        controls += self.settings.values()
        for control in controls:
            control.style.description_width = "95px"
        layout = {"grid_template_columns": "repeat(auto-fill, 330px)", "max_width": "690px"}
        super().__init__([widgets.GridBox(controls, layout=layout), self.image])

        self._update_frame_range()
        self.frame.value = self.play.value = int(first.frames[find_longest_stride(first)])
        self._redraw_image()
        for control in (self.person, self.distance):
            control.observe(self._update_frame_range, "value")
        for control in controls:
            if control is not self.play:
                control.observe(self._redraw_image, "value")

    def _select_tracks(self, track_id: int | None) -> list[Track]:
        """Return each sensor's track of one subject at the selected distance."""
        return [track for track in self.track_sets[self.distance.value] if track.id == track_id]

    def _update_frame_range(self, _change: object = None) -> None:
        """Limit the frame controls to the first sensor's track."""
        for track in self._select_tracks(self.person.value)[:1]:
            self.play.interval = round(1000 / track.rate_hz)
            for control in (self.frame, self.play):
                control.min = min(control.min, int(track.frames[0]))
                control.max, control.min = int(track.frames[-1]), int(track.frames[0])

    def _redraw_image(self, _change: object = None) -> None:
        tracks, others = map(self._select_tracks, (self.person.value, self.other.value))
        titles = PANEL_TITLES[self.settings["plane"].value]
        width = LEFT_MARGIN + len(titles) * (PANEL_WIDTH + PANEL_GAP)
        height = TOP_MARGIN + max(1, len(tracks + others)) * (PANEL_HEIGHT + CAPTION_HEIGHT)
        canvas = Image.new("RGB", (width, height), "white")
        draw = ImageDraw.Draw(canvas)
        for column, title in enumerate(titles):
            x = LEFT_MARGIN + column * (PANEL_WIDTH + PANEL_GAP) + PANEL_WIDTH / 2
            draw.text((x, 4), title, "black", FONT, "ma")
        if tracks:
            time_s = float(np.interp(self.frame.value, tracks[0].frames, tracks[0].times))
            rows = [(track, time_s) for track in tracks]
            if (
                others
            ):  # A subject who is absent at that time is shown equally far into their track.
                start_s, end_s = others[0].times[[0, -1]]
                if not start_s <= time_s <= end_s:
                    time_s = min(start_s + time_s - tracks[0].times[0], end_s)
                rows += [(track, time_s) for track in others]
            for row, (track, time_s) in enumerate(rows):
                top = TOP_MARGIN + row * (PANEL_HEIGHT + CAPTION_HEIGHT)
                self._draw_row(canvas, top, track, time_s)
        else:
            message = "This person has no track at this distance."
            draw.text((LEFT_MARGIN, TOP_MARGIN + PANEL_HEIGHT / 2), message, "black", FONT)
        if self.simulated:
            corner = width - PANEL_GAP, height - CAPTION_HEIGHT + 4
            draw.text(corner, "simulated", "#595959", FONT, "ra")
        buffer = io.BytesIO()
        canvas.save(buffer, "png", compress_level=3)
        self.image.value = buffer.getvalue()

    def _draw_row(self, canvas: Image.Image, top: int, track: Track, time_s: float) -> None:
        draw, colour = ImageDraw.Draw(canvas), get_sensor_colour(track.sensor)
        prefix = ", ".join(filter(None, (self.names[track.id], track.sensor)))
        values = {name: control.value for name, control in self.settings.items()}
        if track.sensor == self._controlled_sensor:
            track = force_cycle_count(track)
        else:
            del values["cycles"]
        config, index = replace(self.config, **values), int(np.abs(track.times - time_s).argmin())
        caption = "no frame at this time"
        if abs(track.times[index] - time_s) < 0.9 / track.rate_hz:
            panels = render_panels(track, index, config, self.window_s, self.rotation.value, colour)
            for column, panel in enumerate(panels):
                canvas.paste(panel, (LEFT_MARGIN + column * (PANEL_WIDTH + PANEL_GAP), top))
            for height_m in range(int(config.extent[3]) + 1):
                y = top + PANEL_HEIGHT * (1 - height_m / config.extent[3]) - 1
                draw.text((LEFT_MARGIN - 2, y), f"{height_m} m -", "black", FONT, "rm")
            distance_m = np.hypot(*(track.feet[index] - track.origin)[:2])
            caption = (
                f"{time_s:.1f} s, {distance_m:.1f} m away, {track.counts[index]} points, "
                f"{config.compute_cycle_count(track)} cycles"
            ) + (", partially occluded" if track.partial[index] else "")
        draw.text((LEFT_MARGIN, top + PANEL_HEIGHT + 4), f"{prefix}: {caption}", colour, FONT)

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        static = {"image/png": bytes(self.image.value), "text/plain": "Silhouette inspector"}
        return {**super()._repr_mimebundle_(**options), **static}


def _create_slider(label: str, value: int, minimum: int) -> widgets.IntSlider:
    return widgets.IntSlider(value, minimum, max(11, value), description=label)


def _create_dropdown(label: str, options: list[str], value: str) -> widgets.Dropdown:
    return widgets.Dropdown(description=label, options=options, value=value)
