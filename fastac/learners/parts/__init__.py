"""What varies within a learner: criteria, exploration, actors and traces."""
