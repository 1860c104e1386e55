"""How far a result can be believed: its error bars, and its check against the data."""
