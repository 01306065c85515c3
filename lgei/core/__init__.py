"""The types, sensors, settings and errors that every layer shares."""
