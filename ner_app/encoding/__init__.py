"""Examples to arrays."""
