"""The cache of simulated tracks, which all notebooks share.

Its code digest covers what this module imports: the simulator, the decoder and the tracker. Import
nothing else here, so that a change to a classifier or its weights keeps the tracks valid.
"""

from lgei.evaluation.observation import Observation, observe_view
from lgei.simulate import View
from lgei.study.cache import cached


@cached
def load_observation(view: View, *, perfect_tracking: bool = False) -> Observation:
    """Return `observe_view(view, perfect_tracking)`, computed once per scene and mount."""
    return observe_view(view, perfect_tracking)
