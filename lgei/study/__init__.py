"""The study's protocols, scores and plots."""
