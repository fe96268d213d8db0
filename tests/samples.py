"""Made-up verdicts and events, for the code that comes after the model."""


def verdict(risk=0.1, status="scored", edits=(), **scores):
    return {
        "status": status,
        "content_hash": "0" * 32,
        "edits": list(edits),
        "spans": [],
        "early_exit": False,
        "scores": {
            "risk": risk,
            "aggression": {"label": "none", "scores": {"none": 0.8, "covert": 0.15, "overt": 0.05}},
            "offensive": 0.1,
            "targeted": 0.9,
            "target": {"label": "individual", "scores": {"individual": 0.8, "group": 0.1, "other": 0.1}},
            "categories": {"insult": 0.1, "profanity": 0.1, "threat": 0.3, "hate": 0.1},
        }
        | scores,
    }


def event(text="you fool", **fields):
    return {
        "schema_version": 1,
        "event_id": "1" * 32,
        "content_hash": "0" * 32,
        "post": {"id": "42", "text": text},
        "source": {"topic": "posts.raw", "partition": 3, "offset": 1017},
        "status": "scored",
        "normalized": text,
        "edits": [],
        **verdict(0.9)["scores"],
        "spans": [{"start": 4, "end": 8}],
        "decision": "review",
        "reasons": [{"rule": "risk", "value": 0.9, "threshold": 0.5}],
        "model": "a-model",
        "policy": "a-policy",
        "scored_at": "2027-01-02T12:00:00.000Z",
    } | fields
