"""A progress bar for a file of posts."""

from collections.abc import Generator, Iterable

from stream.events import Post
from stream.files import PostFile


def with_progress(batches: Iterable[list[Post]], file: PostFile) -> Generator[list[Post]]:
    """Passes the batches on. The bar is on standard error, and goes when they end or this is closed."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("0 posts", total=file.size)
        count = 0
        for batch in batches:
            yield batch
            count += len(batch)
            progress.update(task, completed=file.position(), description=f"{count:,} posts")
