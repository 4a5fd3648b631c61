from tests.support.mock_fixtures import api, pauses

__all__ = ["api", "pauses"]
