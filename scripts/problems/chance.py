"""Random moves that many of the problems share."""


def wander(level, top, chance, rng):
    """One up or one down, each with this chance, within 0 and `top`."""
    u = rng.random()
    return max(level - 1, 0) if u < chance else min(level + 1, top) if u < 2 * chance else level


def rounded(x, rng):
    """Up or down, with the chances that keep the mean."""
    whole = int(x // 1)
    return whole + (rng.random() < x - whole)
