from modstream.flags import with_settings
from modstream.lasting import lasting
from stream.settings import (
    CacheSettings,
    FieldSettings,
    HttpSettings,
    KafkaSettings,
    ModelSettings,
    ServeSettings,
    Settings,
    StoreSettings,
    TokenSettings,
    TopicSettings,
)


@with_settings(
    HttpSettings,
    TokenSettings,
    ServeSettings,
    ModelSettings,
    FieldSettings,
    CacheSettings,
    StoreSettings,
    KafkaSettings,
    TopicSettings,
)
def serve(settings: Settings) -> None:
    """Label posts over HTTP, until stopped. Releases and feedback need --kafka-bootstrap."""
    with lasting():
        from stream.web.service import run

    run(settings)
