"""Results for a terminal and as HTML."""
