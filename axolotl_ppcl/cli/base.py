"""The base class of every subcommand."""

from typing import Any

import click

from axolotl_ppcl.utils.command_scope import reuse_downloads
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.terminal import escape_control_characters

from .console import configure_logging


class PPCLCommand(click.Command):
    """Configures logging, and reports invalid input with exit status 1 and no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        configure_logging()
        try:
            with reuse_downloads():
                return super().invoke(ctx)
        except PPCLError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            message = f"{error.filename}: {error.strerror}. Check the path."
            raise click.ClickException(escape_control_characters(message)) from None
