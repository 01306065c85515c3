"""Identification from body shape and gait."""
