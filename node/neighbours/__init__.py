"""The overlay of section 3.1: Cyclon, T-Man and the similarity that ranks neighbours."""
