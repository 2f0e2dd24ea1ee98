"""All that is compiled: lanes, maths, random numbers, update rules, dynamics, the one loop."""
