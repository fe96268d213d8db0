import typer

from models.errors import ModstreamError
from modstream.flags import with_settings
from stream.settings import WORKER_GROUPS, Settings


@with_settings(*WORKER_GROUPS)
def redrive(settings: Settings) -> None:
    """Put dead letters through the pipeline again, once each, say after a field setting is mended.

    Those that still cannot be read go back to the dead topic. The input topics are not written to.
    """
    from stream import redrive

    result = redrive.redrive(settings)
    typer.echo(f"{result.labelled} labelled, {result.still_dead} still unreadable, {result.skipped} skipped")
    if result.still_dead:
        raise ModstreamError("some letters still cannot be read; `modstream tail dead --all` shows why")
