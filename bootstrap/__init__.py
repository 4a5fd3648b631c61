"""The join point and front door. It holds no data."""
