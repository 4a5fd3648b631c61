from tests.support.proxy import pauses, proxy

__all__ = ["pauses", "proxy"]
