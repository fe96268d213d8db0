"""The service as programs read of it: OpenAPI, and the discovery document that Google's clients load."""

from importlib.metadata import version
from typing import Any

from stream.events import Event, IncomingPost
from stream.feedback import Feedback
from stream.schemas import definitions
from stream.settings import Settings
from stream.web import perspective
from stream.web.perspective import AnalyzeCommentRequest, AnalyzeCommentResponse
from stream.web.replies import MAX_BODY_BYTES, Refusal

MAX_POSTS = 1000

_COMPONENTS = "#/components/schemas/"
_REFUSALS = {
    "400": "The body cannot be read. The message says why.",
    "401": "The token is missing or wrong.",
    "403": "From another site's page or, with no token set, for a host other than localhost.",
    "408": "The body came too slowly.",
    "413": f"Over {MAX_BODY_BYTES:,} bytes, or over {MAX_POSTS:,} posts.",
    "429": "Overloaded. Try again after Retry-After seconds.",
    "503": "The model or Kafka is not available.",
}


def openapi(settings: Settings) -> dict[str, Any]:
    kinds = [IncomingPost, Event, Feedback, AnalyzeCommentRequest, AnalyzeCommentResponse, Refusal]
    schemas = definitions(kinds, _COMPONENTS)
    # A post that is not yet published may have no id.
    schemas["IncomingPost"]["required"] = ["text"]
    # The models leave these to `perspective`, which has an error type for each.
    schemas["TextEntry"]["required"] = ["text"]
    schemas["TextEntry"]["properties"]["text"] = {"type": "string", "minLength": 1}
    asked = schemas["AnalyzeCommentRequest"]
    asked["required"] = ["comment", "requestedAttributes"]
    asked["properties"]["comment"] = _named(perspective.TextEntry)
    asked["properties"]["languages"]["items"]["pattern"] = "^en(-.+)?$"
    asked["properties"]["requestedAttributes"] = {
        "type": "object",
        "properties": {name: _named(perspective.AttributeParameters) for name in perspective.ATTRIBUTES},
        "additionalProperties": False,
        "minProperties": 1,
    }
    if (fields := (settings.id_field, settings.text_field)) != ("id", "text"):
        schemas["IncomingPost"] = {
            "type": "object",
            "description": "Its id is at {}, its text at {}.".format(*fields),
        }
    moderate = _operation(
        "moderate",
        "Label a post, or a list of posts.",
        _one_or_many(IncomingPost),
        {"id": "42", "text": "u 1d10t"},
        {"200": _answer("The event, or the events in order.", _one_or_many(Event))},
    )
    feedback = _operation(
        "feedback",
        "Put a moderator's verdict on the feedback topic.",
        _named(Feedback),
        {"post_id": "42", "text": "u 1d10t", "moderator": "m7", "labels": {"flagged": True}},
        {
            "202": _answer("Kafka has the verdict, as it is shown here.", _named(Feedback)),
            "404": _answer("This server runs without Kafka.", _named(Refusal)),
        },
    )
    analyze = _operation(
        "analyze",
        f"Score a comment as the Perspective API does, for {', '.join(perspective.ATTRIBUTES)}.",
        _named(AnalyzeCommentRequest),
        {"comment": {"text": "u 1d10t"}, "requestedAttributes": {"TOXICITY": {}}, "spanAnnotations": True},
        {"200": _answer("The scores.", _named(AnalyzeCommentResponse))},
    )
    ways = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "query", "name": "key"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "modstream", "version": version("modstream")},
        "paths": {"/v1/moderate": moderate, "/v1/feedback": feedback, perspective.PATH: analyze},
        "components": {"schemas": schemas, "securitySchemes": ways},
        "security": [{way: []} for way in ways] if settings.http_token else [],
    }


def discovery() -> dict[str, Any]:
    """All but `rootUrl`, which depends on how the client reached us."""
    schemas = definitions([AnalyzeCommentRequest, AnalyzeCommentResponse], "")
    analyze = {
        "id": "commentanalyzer.comments.analyze",
        "path": perspective.PATH.removeprefix("/"),
        "httpMethod": "POST",
        "parameters": {},
        "parameterOrder": [],
        "request": {"$ref": AnalyzeCommentRequest.__name__},
        "response": {"$ref": AnalyzeCommentResponse.__name__},
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "title": "modstream, in the shape of the Perspective API",
        "protocol": "rest",
        "servicePath": "",
        "parameters": {name: {"type": "string", "location": "query"} for name in ("key", "alt", "quotaUser")},
        "schemas": {name: {"id": name, **schema} for name, schema in schemas.items()},
        "resources": {"comments": {"methods": {"analyze": analyze}}},
    }


def _operation(name: str, summary: str, body: object, example: object, answers: dict[str, Any]) -> object:
    refusals = {status: _answer(why, _named(Refusal)) for status, why in _REFUSALS.items()}
    content = {"application/json": {"schema": body, "example": example}}
    return {
        "post": {
            "operationId": name,
            "summary": summary,
            "requestBody": {"required": True, "content": content},
            "responses": answers | refusals,
        }
    }


def _answer(description: str, schema: object) -> object:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _named(kind: type) -> object:
    return {"$ref": _COMPONENTS + kind.__name__}


def _one_or_many(kind: type) -> object:
    return {"oneOf": [_named(kind), {"type": "array", "items": _named(kind), "maxItems": MAX_POSTS}]}
