"""Recordings: a CSV with a row for each frame, and a JSON sidecar."""
