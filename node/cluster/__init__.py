"""Which nodes there are, which of them hold each partition, and how they reach one another."""
