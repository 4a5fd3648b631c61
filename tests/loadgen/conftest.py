from tests.support.mock_fixtures import api, loadgen, mock_servers, pauses

__all__ = ["api", "loadgen", "mock_servers", "pauses"]
