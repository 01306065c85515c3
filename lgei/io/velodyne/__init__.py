"""Velodyne packets: format, calibration, scan batching and decoding."""
