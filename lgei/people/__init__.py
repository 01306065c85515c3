"""From frames to tracks: background subtraction, detection and association."""
