"""The two papers that the serving model draws on, as their authors describe them."""
