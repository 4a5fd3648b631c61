"""The public HTTP API. A node and the front door serve the same one, by calling the owners."""
