"""`lgei.inspect`: open the silhouette inspector on a recording or on tracks."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from lgei.core.errors import LgeiError
from lgei.core.track import Track
from lgei.images.silhouettes import PAPER_CONFIG, SilhouetteConfig
from lgei.people.result import TrackingResult
from lgei.visualization.inspector import Inspector
from lgei.workflows.reader_options import ReaderOptions

type TrackSource = str | PathLike[str] | TrackingResult | Track | Sequence[Track]


def inspect(
    tracks: TrackSource | Mapping[Any, TrackSource],
    config: SilhouetteConfig = PAPER_CONFIG,
    *,
    window_s: float = 6.0,
    names: Mapping[int, str] | None = None,
    simulated: bool = False,
) -> Inspector:
    """Create the inspector widget, for the last line of a notebook cell.

    Parameters
    ----------
    tracks : path, TrackingResult, Track, sequence of Track, or a mapping to these
        A path is a recording or a tracks.laz. Tracks with the same `id` are one subject, and each
        gets a row. The keys of a mapping, such as "6 m", are the values of the distance control.
    config : SilhouetteConfig
        The initial values of the controls.
    window_s : float
        The duration over which the LGEI, ADM and AXOR average.
    names : mapping of int to str, optional
        Subjects' names, by track ID.
    simulated : bool
        Label the image as simulated.

    Returns
    -------
    Inspector
    """
    sources = tracks if isinstance(tracks, Mapping) else {"as recorded": tracks}
    track_sets = {str(key): _load_tracks(source) for key, source in sources.items()}
    if not (track_sets := {key: loaded for key, loaded in track_sets.items() if loaded}):
        raise LgeiError("there is no track to inspect")
    return Inspector(track_sets, config, window_s, names or {}, simulated)


def _load_tracks(source: TrackSource) -> list[Track]:
    """Return the non-empty tracks of `source`."""
    if isinstance(source, str | PathLike):
        source = ReaderOptions().read_people(source)
    if isinstance(source, TrackingResult):
        source = source.tracks
    return [track for track in ([source] if isinstance(source, Track) else source) if len(track)]
