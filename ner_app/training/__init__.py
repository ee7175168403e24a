"""The one trainer, and what each task gives it."""
