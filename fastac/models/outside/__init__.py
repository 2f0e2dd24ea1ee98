"""Gymnasium environments that are no table and have no twin, run through their own `step`."""
