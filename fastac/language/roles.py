"""What an array stands for, and what a learner claims of its arrays. Analysis goes by these."""

from enum import StrEnum, auto


class Role(StrEnum):
    """What a learner's Array stands for, so that the analysis knows what to compare it with.

    Give it as in `fastac.Array(..., role=fastac.Role.OPTIMAL_Q)`. The brackets below name the axes
    that the Array must have.
    """

    OPTIMAL_VALUE = auto()
    """[state]: an estimate of the optimal values."""
    POLICY_VALUE = auto()
    """[state or box]: an estimate of the values of the policy that is followed."""
    OPTIMAL_Q = auto()
    """[state, action]: an estimate of the optimal action values. The largest is the policy."""
    POLICY_Q = auto()
    """[state, action]: the same for the policy that is followed. The largest is the policy."""
    PREFERENCES = auto()
    """[state, action]: only the differences within a row matter. The largest is the policy."""
    LOGITS = auto()
    """[state, action], or the same flattened: the policy is each row's softmax."""
    CHANCES = auto()
    """[state, action]: the policy itself, as the chance of each action."""
    GAUSSIAN_WEIGHTS = auto()
    """[weight]: those of a Gaussian actor with a linear mean, in the order of `eligibility`'s."""
    WEIGHTS = auto()
    """[weight]: those of any other actor."""
    GAIN = auto()
    """One number: an estimate of the long-run average reward."""
    VISITS = auto()
    """[state, action]: how often each pair has been updated."""
    UPDATES = auto()
    """[state]: how often each state's value has been updated, which schedules call m."""
    PACE = auto()
    """One number: what scales the count in the step size of the table that targets come from."""
    CLIPPED = auto()
    """One number: how many updates have reached the limit that the parameter `clip` sets."""
    TALLY = auto()
    """[entry]: the count, sums and extremes of a `Tally`."""
    HISTOGRAM = auto()
    """[octave, bucket]: what a `Tally`'s quantiles come from."""
    TIME_AVERAGE = auto()
    """[entry]: the value, integral and extremes of a `TimeAverage`."""
    COUNT = auto()
    """One number: a `Count`."""
    SPAN = auto()
    """[2]: the times at which a model's statistics were last cleared, and brought up to date."""


GREEDY = Role.PREFERENCES, Role.OPTIMAL_Q, Role.POLICY_Q
"""The roles of a table whose largest entry in each row is the learned action. The first counts."""


class Bounds(StrEnum):
    """A theorem that bounds a learner's Arrays, which `inspect` then checks against their peaks.

    Write `bounds = fastac.Bounds.THEOREM_2` in the learner's class. A subclass does not inherit it.
    """

    THEOREM_2 = auto()
    """Gosavi's (2014) Theorem 2, on the arrays with the roles OPTIMAL_VALUE and OPTIMAL_Q."""
