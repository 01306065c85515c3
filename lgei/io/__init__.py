"""Readers and writers of recordings, tables and tracks, with one subpackage per format."""
