"""All that leans on Numba's private interfaces.

Only `cache` serves the built-ins. The rest is imported when a user's function needs Numba's own
front end, so a Numba that breaks it stops no other run.
"""
