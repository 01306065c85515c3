"""Point cloud files, one per frame."""
