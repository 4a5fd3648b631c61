"""The documented limits. Each is well above real use, and exceeding one is refused at once."""

MAX_BODY = 32 * 2**20
"""Bytes in one API request."""

MAX_URL = 65_536
"""Bytes in a request's path and query."""

MAX_REQUESTS = 4_096
MAX_BUFFERED = 3 * MAX_BODY
"""API requests that one server works on at once, and the bytes of their bodies."""

BODY_SECONDS = 30.0
IDLE_SECONDS = 30.0
"""How long a client may take to send a body, and to send the next request's headers."""

MAX_BATCH = 100_000
"""Rows or pairs in one API request."""

MAX_ID = 256
"""Characters in a user id, an item id or a category."""

MAX_TITLE = 2_000
MAX_CATEGORIES = 100
MAX_TTL = 3
MAX_NEIGHBOURS = 500

MAX_N = 1_000
"""Items in one recommendation, and users in one batch of recommendations."""

MAX_DEPTH = 20
MAX_ASKED = 50_000
"""Hops and users in one search through friends."""

MAX_DEADLINE = 300.0
"""Seconds that a caller may allow for an answer."""

MAX_RATING = 1e6
"""Magnitude of either end of a scale. Derived state holds ratings as 32-bit floats."""

MAX_EVENT_VALUE = 1e12

MAX_TIME = 4_102_444_800
"""Seconds from 1970 to 2100. A present time that is given in milliseconds by mistake exceeds it."""

MAX_FRAME = 2**30
"""Bytes in one peer message."""
