"""What one request may ask, and how many may wait. docs/serving.md states these."""

BODY_BYTES = 2_000_000
TEXTS = 1000
EXPLAINED_CHARACTERS = 2000  # an explanation's cost grows with the square of the length
SMALL_REQUEST = 20_000  # characters; larger requests wait apart, and so delay no small one
WAITING_SMALL, WAITING_LARGE = 256, 8
