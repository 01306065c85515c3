"""Plots, the silhouette inspector and the HTML reports."""
