"""Whole jobs, from a config or a run to a report. The library's calls and the commands share them."""
