"""Labelled gait data sets, and readers for the public ones."""
