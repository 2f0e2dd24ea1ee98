"""A simulator's tables, found by following every outcome of its own `reset` and `step`.

The methods run as Python, on many rows at once. A row is one way that the draws have gone so far
from one state and action, with its chance. A number that differs between rows is a `Many`. A draw
multiplies the rows. Where Python needs one answer, as at an `if`, the rows that disagree are set
aside and the method is run again for them. After each turn of a loop, rows that are alike merge.
"""
