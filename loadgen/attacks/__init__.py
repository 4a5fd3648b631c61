"""Injected profiles, and how far they move each method. See docs/attacks.md."""
