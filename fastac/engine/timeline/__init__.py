"""Simulating a model under a fixed policy, up to a simulated time."""
