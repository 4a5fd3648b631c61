"""The ratings that a node works on: its own users', and everyone's of the items homed on it.

Both methods build on this layer, and it depends on neither.
"""
