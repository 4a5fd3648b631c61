"""The methods of `loadgen compare`: those that the thesis surveys, and the product's two."""
