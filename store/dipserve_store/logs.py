"""Logs go to stderr: readable on a terminal, and one JSON object a line anywhere else."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure() -> None:
    context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*context, formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("dipserve"),
    )
    renderer: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(processor=renderer, foreign_pre_chain=context))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("dipserve").setLevel(logging.INFO)
