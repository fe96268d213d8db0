"""Learning from moderators: collect their verdicts, retrain, and release what passes the gate."""
