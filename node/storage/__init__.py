"""Durable rows: their store, their three copies, and the loop that repairs and moves them."""
