"""A generator as plain functions, one for each place at which it may be taken up again."""
