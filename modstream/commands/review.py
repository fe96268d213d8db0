from modstream.flags import with_settings
from stream.settings import (
    HttpSettings,
    KafkaSettings,
    ReviewSettings,
    Settings,
    TokenSettings,
    TopicSettings,
)


@with_settings(ReviewSettings, HttpSettings, TokenSettings, KafkaSettings, TopicSettings)
def review(settings: Settings) -> None:
    """Serve the page on which moderators judge flagged posts, at http://127.0.0.1:8081, until stopped."""
    from stream.review.service import run

    run(settings)
