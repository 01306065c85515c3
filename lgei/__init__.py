"""Recognise people and their actions in a fixed lidar's recordings."""

import lazy_loader

# The exports are listed in __init__.pyi. Each is imported on first use, so that `lgei --help`
# does not import numba or pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
