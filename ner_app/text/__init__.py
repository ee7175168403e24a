"""Tokens, sentences, spans and tag schemes."""
