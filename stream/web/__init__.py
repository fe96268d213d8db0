"""HTTP: what every listening command shares, and the commands that answer requests."""
