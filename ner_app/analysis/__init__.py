"""Looking at data and at a model's results."""
