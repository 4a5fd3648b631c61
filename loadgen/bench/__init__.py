"""Speed and memory, beside the central libraries and the limits of aiohttp and SQLite."""
