"""SUSTech1K (Shen et al., "LidarGait", CVPR 2023), with the protocol of its OpenGait evaluator."""

import json
from dataclasses import dataclass
from pathlib import Path

from lgei.core.track import Track
from lgei.evaluation.datasets.dataset import Dataset, LabelledSequence, Role
from lgei.io.open_recording import open_recording
from lgei.io.read_errors import wrap_parse_errors
from lgei.people.presegmented import build_presegmented_track

CLIP_PATTERN = "[!._]*/[0-9][0-9]-*/*/PCDs"  # subject/variation/view/PCDs
PARTITION_FILE_NAME = "SUSTech1K.json"
GALLERY_VARIATION = "00-nm"
CONDITIONS = {
    "01-nm": "normal",
    "bg": "bag",
    "cl": "clothing",
    "cr": "carrying",
    "ub": "umbrella",
    "uf": "uniform",
    "oc": "occlusion",
    "nt": "night",
}
"""A probe has each condition whose key is a substring of its variation, such as "01-bg-nt"."""


@dataclass(frozen=True)
class SustechClip:
    """A directory of PCD files, each of one segmented subject and named by its Unix time."""

    directory: Path

    def read_tracks(self) -> list[Track]:
        """Return the clip as one track."""
        return [build_presegmented_track(open_recording(self.directory))]


def is_sustech1k_root(directory: Path) -> bool:
    """Return whether `directory` has the raw layout of SUSTech1K."""
    return any(directory.glob(CLIP_PATTERN))


def open_sustech1k(root: Path) -> Dataset:
    """List the clips under `root`, without reading them.

    Parameters
    ----------
    root : Path
        Holds ``subject/variation/view/PCDs``. If it also holds OpenGait's ``SUSTech1K.json``,
        the subjects of its TRAIN_SET get the role "train"; otherwise all are test subjects.

    Returns
    -------
    Dataset
        The gallery is the variation "00-nm". With several gallery views it is cross-view.
    """
    training_subjects = set()
    if (partition := root / PARTITION_FILE_NAME).is_file():
        with wrap_parse_errors(partition, "a partition with a TRAIN_SET"):
            training_subjects = set(json.loads(partition.read_bytes())["TRAIN_SET"])
    sequences = []
    for directory in sorted(root.glob(CLIP_PATTERN)):
        subject, variation, view, _ = directory.relative_to(root).parts
        role: Role = "gallery" if GALLERY_VARIATION in variation else "probe"
        sequences.append(
            LabelledSequence(
                f"{subject}/{variation}/{view}",
                subject,
                "train" if subject in training_subjects else role,
                SustechClip(directory),
                conditions=tuple(name for code, name in CONDITIONS.items() if code in variation),
                view=view,
            )
        )
    gallery_views = {sequence.view for sequence in sequences if sequence.role == "gallery"}
    return Dataset(root, "SUSTech1K", tuple(sequences), is_cross_view=len(gallery_views) > 1)
