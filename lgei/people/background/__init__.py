"""The static scene: background ranges, sensor poses and the ground."""
