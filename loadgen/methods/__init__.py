"""The methods that the thesis surveys, run centrally on one machine for `loadgen compare`."""
