"""Algorithms: their parameters, defaults, presets and schedules."""
