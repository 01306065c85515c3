"""From images and descriptors to names and activities."""
