"""The asyncio shell of a node: it joins storage, the engine and the network into one process."""
