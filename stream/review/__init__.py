"""The review page: a queue of flagged posts in, moderators' verdicts out."""
