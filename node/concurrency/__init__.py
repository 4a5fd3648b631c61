"""Background tasks and batching, on asyncio."""
