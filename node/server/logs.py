"""One JSON object a line on stderr."""

import logging
from datetime import UTC, datetime

import orjson

from node.wire.transport import request_id

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if request_id.get():
            line["request_id"] = request_id.get()
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(_plain(line), default=str).decode()


def _plain(line: dict[str, object]) -> dict[str, object]:
    """Undecodable bytes in a request arrive as lone surrogates, which JSON cannot carry."""
    return {
        name: value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
        for name, value in line.items()
    }


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("node", "bootstrap"):
        logging.getLogger(package).setLevel(level.upper())
