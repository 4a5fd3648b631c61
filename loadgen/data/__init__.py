"""Ratings, links and items: reading, generating, splitting and writing them."""
