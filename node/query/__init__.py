"""Answers for callers: predictions, lists and explanations."""
