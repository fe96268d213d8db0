from contextlib import closing

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError

from tests.web.server import ANALYZE, TOKEN

INSULT = "you are a worthless moron"
SPANISH = "Nos vemos mañana en la estación, no llegues tarde."
EVERY = {name: {} for name in ("TOXICITY", "INSULT", "PROFANITY", "THREAT", "IDENTITY_ATTACK")}


def asking(text=INSULT, **fields):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}} | fields


def toxicity(server, text, **fields):
    return server.ask(ANALYZE, asking(text, **fields)).body["attributeScores"]["TOXICITY"]


def test_googles_client_analyzes_a_comment_and_reads_a_refusal(connected):
    # With a key and a transport of ours, it looks for no credentials and uses no proxy.
    with closing(httplib2.Http(proxy_info=None)) as http:
        client = discovery.build(
            "commentanalyzer",
            "v1alpha1",
            developerKey=TOKEN,
            discoveryServiceUrl=f"{connected.url}/$discovery/rest?version=v1alpha1",
            static_discovery=False,
            http=http,
        )
        request = client.comments().analyze(body=asking(clientToken="c-1", doNotStore=True))
        assert request.uri.startswith(f"{connected.url}{ANALYZE}?key={TOKEN}")
        answer = request.execute()
        with pytest.raises(HttpError) as caught:
            client.comments().analyze(body=asking("")).execute()
    assert answer["attributeScores"]["TOXICITY"]["summaryScore"]["value"] > 0.5
    assert answer["clientToken"] == "c-1"
    assert (caught.value.status_code, caught.value.reason) == (400, "Comment must be non-empty.")
    assert caught.value.error_details == [
        {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": "COMMENT_EMPTY"}
    ]


def test_behind_a_proxy_the_discovery_document_leads_back_through_it(connected):
    headers = {"Host": "moderation.example.com", "X-Forwarded-Proto": "https"}
    assert (
        connected.ask("/$discovery/rest", None, headers).body["rootUrl"] == "https://moderation.example.com/"
    )


@pytest.mark.parametrize(
    "text", [INSULT, "that gig was fucking brilliant", "I am going to find you and kill you"]
)
def test_each_attribute_is_a_score_of_the_event(server, text):
    event = server.ask("/v1/moderate", {"text": text}).body
    categories = [event["categories"][name] for name in ("insult", "profanity", "threat", "hate")]
    scores = [
        {"value": v, "type": "PROBABILITY"} for v in (max(event["risk"], event["offensive"]), *categories)
    ]
    assert server.ask(ANALYZE, asking(text, requestedAttributes=EVERY)).body == {
        "attributeScores": {
            name: {"summaryScore": score, "spanScores": [{"begin": 0, "end": len(text), "score": score}]}
            for name, score in zip(EVERY, scores, strict=True)
        },
        "languages": ["en"],
        "detectedLanguages": ["en"],
    }


def test_spans_are_sentences_counted_in_utf_16_and_scored_alone(server):
    sentences = ["What a lovely day 😊😊!", f'"Well, {INSULT}."', "Version 2.5 is out", "Thanks."]
    text = "{} {}  {}\n\u200b\n{} ".format(*sentences)
    spans = toxicity(server, text, spanAnnotations=True)["spanScores"]
    units = text.encode("utf-16-le")
    assert [units[2 * span["begin"] : 2 * span["end"]].decode("utf-16-le") for span in spans] == sentences
    assert [span["score"] for span in spans] == [toxicity(server, each)["summaryScore"] for each in sentences]

    least = {"TOXICITY": {"scoreThreshold": 0.5}}
    assert toxicity(server, text, spanAnnotations=True, requestedAttributes=least)["spanScores"] == [spans[1]]


def test_a_score_below_its_threshold_is_left_out(server):
    value = toxicity(server, INSULT)["summaryScore"]["value"]
    least = {"TOXICITY": {"scoreThreshold": value}, "THREAT": {"scoreThreshold": 0.99}}
    assert list(server.ask(ANALYZE, asking(requestedAttributes=least)).body["attributeScores"]) == [
        "TOXICITY"
    ]
    assert (
        "attributeScores" not in server.ask(ANALYZE, asking("good morning", requestedAttributes=least)).body
    )


@pytest.mark.parametrize(
    "body",
    [
        rb'{comment: {text: "a \"b: c"}, languages: ["en"], requestedAttributes : {TOXICITY:{}} }',
        {"comment": {"text": 'a "b: c'}, "requested_attributes": {"TOXICITY": {"score_type": "PROBABILITY"}}},
        asking('a "b: c', languages="en", doNotStore="true", spanAnnotations="false", sessionId="1"),
        asking('a "b: c', languages=["en-GB"], clientToken=None, requestedAttributes={"TOXICITY": None}),
        asking('a "b: c', context={"entries": [{"text": INSULT}]}, communityId="/forum"),
    ],
    ids=["bare keys", "snake case", "loose types", "nulls", "context"],
)
def test_a_request_as_perspectives_clients_write_it_is_read(server, body):
    assert server.ask(ANALYZE, body).body["attributeScores"]["TOXICITY"] == toxicity(server, 'a "b: c')


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ({"requestedAttributes": EVERY}, "COMMENT_EMPTY", "non-empty"),
        (asking(" \n"), "COMMENT_EMPTY", "non-empty"),
        (asking("é" * 10_241), "COMMENT_TOO_LONG", "Value (20482) exceeded limit (20480)"),
        (asking(requestedAttributes={}), "NO_REQUESTED_ATTRIBUTES", "requested_attributes"),
        (asking(requestedAttributes=EVERY | {"SEVERE_TOXICITY": {}}), "INVALID_REQUEST", "SEVERE_TOXICITY"),
        (asking(requestedAttributes={"INSULT": {"scoreType": "RAW"}}), "INVALID_REQUEST", "scoreType"),
        (asking(comment={"text": "<b>hi</b>", "type": "HTML"}), "INVALID_REQUEST", "PLAIN_TEXT"),
        (asking(comment="hi"), "INVALID_REQUEST", "comment"),
        (asking(languages=["en"] * 101), "INVALID_REQUEST", "over 100"),
        (b"{comment:", "INVALID_REQUEST", "Invalid JSON"),
        (asking(languages=["en", "fr"]), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "languages: fr"),
        (asking(SPANISH), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "languages: es"),
    ],
    ids=range(12),
)
def test_what_we_lack_or_cannot_read_is_refused_with_perspectives_error_type(server, body, kind, message):
    answer = server.ask(ANALYZE, body)
    assert (answer.status, answer.body["error"]["details"][0]["errorType"]) == (400, kind)
    assert message in answer.message


def test_a_foreign_comment_is_scored_only_if_the_client_calls_it_english(server):
    detail = server.ask(ANALYZE, asking(SPANISH)).body["error"]["details"][0]
    assert detail["languageNotSupportedByAttributeError"] == {
        "detectedLanguages": ["es"],
        "attribute": "TOXICITY",
    }
    answer = server.ask(ANALYZE, asking(SPANISH, languages=["en"])).body
    assert (answer["languages"], answer["detectedLanguages"]) == (["en"], ["es"])
    assert "TOXICITY" in answer["attributeScores"]


def test_a_client_may_ask_to_have_what_we_lack_left_out(server):
    fields = {"requestedAttributes": {"FLIRTATION": {}, "INSULT": {}}, "dropUnsupportedAttributes": True}
    assert list(server.ask(ANALYZE, asking(**fields)).body["attributeScores"]) == ["INSULT"]
    assert server.ask(ANALYZE, asking(SPANISH, **fields)).body == {
        "languages": ["es"],
        "detectedLanguages": ["es"],
    }
