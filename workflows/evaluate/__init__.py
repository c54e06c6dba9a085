"""Scores on a labelled set, with thresholds: `python -m workflows.evaluate FOLDER`."""
