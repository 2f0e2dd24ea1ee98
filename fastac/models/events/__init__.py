"""Models that are a calendar of events, with a decision now and then."""
