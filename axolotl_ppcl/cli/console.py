"""Terminal output. Results go to standard output, and messages and logs to standard error."""

import logging

import click

from axolotl_ppcl.utils.terminal import escape_control_characters


def print_result(result: object) -> None:
    """Print to standard output, escaping any control characters from users' files."""
    click.echo(escape_control_characters(str(result)))


def print_message(message: str) -> None:
    """Print to standard error, escaping any control characters from users' files."""
    click.echo(escape_control_characters(message), err=True)


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(self.format(record))


def configure_logging() -> None:
    """Send the package's log records, from INFO up, to `print_message` only."""
    logger = logging.getLogger(__name__.partition(".")[0])
    logger.handlers, logger.propagate = [_MessageHandler()], False
    logger.setLevel(logging.INFO)
    # transformers imports torchao if it is installed, and torchao's use of torch's pytree API logs warnings.
    logging.getLogger("torch.utils._pytree").addFilter(lambda record: record.levelno >= logging.ERROR)
