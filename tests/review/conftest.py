import pytest

from tests.review.page import Pipeline


@pytest.fixture
def pipeline(kafka, settings_with_topics, tmp_path):
    pipeline = Pipeline(kafka, settings_with_topics, tmp_path)
    yield pipeline
    for page in pipeline.pages:
        page.kill()
