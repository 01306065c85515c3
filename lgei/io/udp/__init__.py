"""Velodyne packets over UDP: receiving a live stream, and sending a capture."""
