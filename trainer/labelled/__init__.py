"""Evaluation on a team's own labelled file. None of it needs torch."""
