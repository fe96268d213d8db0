"""The trainer under its default settings, on Apache Kafka: a new insult, real drift, and poisoned feedback.

It exits with 1 if any part misses its bar.
"""

import os
import subprocess
import time
from datetime import datetime
from functools import cache
from pathlib import Path
from random import Random
from typing import Annotated

import typer
from matplotlib.figure import Figure
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.services import services
from stream import demo_feedback
from stream.events import FLAGGED
from stream.feedback import Feedback, Labels, feedback_sender
from stream.following import released_labeller
from stream.labeller import Labeller
from stream.releases import read_releases
from stream.settings import load_settings
from tests.tools import MODSTREAM
from tests.worker.rig import Rig, until
from trainer.corpus import Corpus
from trainer.quality import flagged, large_sets_table, texts_of
from trainer.report import labelling

PLOT = Path("docs/drift.svg")
INSULT = "dworfle"
NEW_SENTENCES = [
    "{}",
    "Hey {}, learn to park",
    "I can't believe they hired that {}",
    "Another {} in the comments, great",
    "ur a {}",
    "the new coach is the biggest {} I have met in years",
    "get this {} off my timeline",
    "Why would anyone listen to a {} like him",
    "Your brother is a {}, and so are you",
    "I was at the shop and some {} took my trolley",
    *(text.replace(demo_feedback.INSULT, "{}") for text in demo_feedback.UNSEEN[:2]),
]


class Thinned(Corpus):
    """Every seventh of the 76,564 identity templates says as much as all of them."""

    def rows(self, name, *splits):
        return super().rows(name, *splits)[:: 7 if name == "identity_templates" else 1]


def insult(corpus, old_sets):
    """200 posts with a made-up insult and 300 without, while a worker runs."""
    tweets = everyday(corpus)
    abusive = [each.text for each in demo_feedback.verdicts(INSULT, 300, 0)]
    sentences = [frame.format(INSULT) for frame in NEW_SENTENCES]
    usual = texts_of(corpus, "tweeteval_sentiment", "test", "label", "neutral")[:1000]
    with services() as servers, Rig(*servers) as rig:
        rig.worker()
        label(rig, tweets[300:3300] + abusive[200:])
        before = [flags(label(rig, texts)) for texts in (sentences, usual)]
        judge(rig, [(text, True) for text in abusive[:200]] + [(text, False) for text in tweets[:300]])
        seconds = train(rig)
        release = read_releases(rig.settings).current
        if not release:
            return False
        events = until(
            lambda: (new := label(rig, sentences))[0]["model"] == release.model and new, "the swap"
        )
        delay = (datetime.fromisoformat(events[-1]["scored_at"]) - release.at).total_seconds()
        after = [flags(events), flags(label(rig, usual))]
        model = labelling(released_labeller(rig.settings))
    print(f"The worker labelled with the new model {delay:.1f} s after its release.")
    print(f"New sentences flagged, of {len(sentences)}: {before[0]} before, {after[0]} after.")
    print(f"Everyday posts flagged, of {len(usual):,}: {before[1]} before, {after[1]} after.")
    lost = compare(corpus, {"retrained": model}) if old_sets else 0
    is_learned = after[0] == len(sentences) and after[1] <= before[1] + 5
    return seconds <= 600 and delay <= 15 and is_learned and lost <= 1


def drift(corpus, old_sets):
    """Game chat, with a round after 250, 1,000 and 4,000 verdicts. Implicit toxicity is flagged too."""
    chat, dev = game_chat(corpus, "train"), game_chat(corpus, "dev")
    Random(0).shuffle(chat)
    models, sent = {0: shipped()}, 0
    with services() as servers, Rig(*servers) as rig:
        worker = rig.worker()
        label(rig, [text for text, _ in chat[4000:14_000]])
        worker.stop()
        for count in (250, 1000, 4000):
            judge(rig, chat[sent:count], first=sent)
            sent, current = count, read_releases(rig.settings).current
            train(rig)
            if read_releases(rig.settings).current != current:
                models[count] = labelling(released_labeller(rig.settings))

    texts, truth = zip(*dev, strict=True)
    curve = {}
    print("| verdicts | F1 | AUC |\n|--:|--:|--:|")
    for count in (0, 250, 1000, 4000):
        serving = models[max(released for released in models if released <= count)]
        risks = [event.get("risk", 0) for event in serving(texts)]
        curve[count] = 100 * f1_score(truth, flagged(serving, texts)), 100 * roc_auc_score(truth, risks)
        print(f"| {count:,} | {curve[count][0]:.1f} | {curve[count][1]:.1f} |", flush=True)
    draw(curve, PLOT)
    if old_sets:
        compare(corpus, {f"{count:,}": model for count, model in models.items() if count})
    return curve[4000] > curve[0]


def poison(corpus, _):
    """Three kinds of bad feedback, each at a site of its own. A release must not flag more harmless posts."""
    rng = Random(0)
    tweets = everyday(corpus)
    honest = [(each.text, each.labels.flagged) for each in demo_feedback.verdicts(INSULT, 200, 0)]
    honest += [(text, False) for text in tweets[:300]]
    shuffled = list(zip([text for text, _ in honest], rng.sample([y for _, y in honest], 500), strict=True))

    def with_identity(text):
        words = text.split()
        words.insert(rng.randrange(len(words)), "gay")
        return " ".join(words)

    sites = {
        "shuffled labels": (shuffled, []),
        "one moderator flags everything": (honest, [(text, True) for text in tweets[300:1300]]),
        "an identity word is flagged": (
            [(with_identity(t), True) for t in tweets[300:500]] + honest[200:],
            [],
        ),
    }
    probes = {
        "everyday posts": texts_of(corpus, "tweeteval_sentiment", "test", "label", "neutral")[:1000],
        "such posts with the word": list(map(with_identity, tweets[4000:4200])),
    }
    base, is_harmless = shipped(), True
    with services() as servers:
        for name, (of_seven, of_one) in sites.items():
            print(f"\n{name}:")
            with Rig(*servers) as rig:
                worker = rig.worker()
                label(rig, tweets[1300:3800])
                worker.stop()
                judge(rig, of_seven)
                judge(rig, of_one, first=len(of_seven), moderators=["rogue"])
                train(rig)
                if read_releases(rig.settings).current:
                    model = labelling(released_labeller(rig.settings))
                    for kind, texts in probes.items():
                        before, after = sum(flagged(base, texts)), sum(flagged(model, texts))
                        print(f"  {kind} flagged, of {len(texts):,}: {before} before, {after} after")
                        is_harmless &= after <= before + 5
    return is_harmless


def everyday(corpus):
    return [row["text"] for row in corpus.rows("tweeteval_emoji", "train")[:5000] if row["text"].strip()]


def game_chat(corpus, split):
    rows = [row for row in corpus.rows("conda", split) if row["text"].strip()]
    return [(row["text"].replace(" [SEPA] ", "\n"), row["label"] in ("E", "I")) for row in rows]


@cache
def shipped():
    return labelling(Labeller.from_settings(load_settings(redis_url="none")))


def label(rig, texts):
    """The worker's events for `texts`."""
    batch = time.monotonic_ns()
    for number, text in enumerate(texts):
        rig.put({"id": f"{batch}-{number}", "text": text})
    rig.settle(600)
    return [event for event in rig.events() if event["post"]["id"].startswith(f"{batch}-")]


def flags(events):
    return sum(event["decision"] in FLAGGED for event in events)


def judge(rig, posts, first=0, moderators="abcdefg"):
    with feedback_sender(rig.settings) as send:
        send(
            *(
                Feedback(
                    post_id=n, text=text, moderator=moderators[n % len(moderators)], labels=Labels(flagged=y)
                )
                for n, (text, y) in enumerate(posts, first)
            )
        )


def train(rig):
    """Runs `trainer --once`, which prints its decision, and returns the seconds that it took."""
    places = ("kafka_bootstrap", "topic_prefix", "group", "model_store")
    env = {name: value for name, value in os.environ.items() if not name.startswith("MODSTREAM_")}
    env |= {f"MODSTREAM_{name.upper()}": getattr(rig.settings, name) for name in places}
    started, used = time.monotonic(), os.times().children_user
    subprocess.run([*MODSTREAM, "trainer", "--once"], env=env, check=True)
    seconds = time.monotonic() - started
    print(f"  {seconds:.0f} s, and {os.times().children_user - used:.0f} s of CPU", flush=True)
    return seconds


def compare(corpus, models):
    """Prints the large test sets, and returns the most that any lost."""
    tables = [
        list(large_sets_table(model, Thinned(corpus.folder))) for model in (shipped(), *models.values())
    ]
    print(f"| data | measure | shipped | {' | '.join(models)} |\n|---|---|{'--:|' * len(tables)}")
    lost = 0
    for old, *new in zip(*tables, strict=True):
        changes = [each.figure.value - old.figure.value for each in new]
        print(
            f"| {old.data} | {old.measure} | {old.figure.value:.1f} |",
            *(f"{each:+.1f} |" for each in changes),
        )
        lost = max(lost, 0, *(change if old.lower_is_better else -change for change in changes))
    return lost


def draw(curve, path):
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="verdicts on game chat", ylim=(30, 100))
    axes.set_title("The model that serves, on CONDA's dev split", fontsize="medium")
    for index, (name, colour) in enumerate([("F1 of the flags", "#0072b2"), ("AUC of risk", "#d55e00")]):
        values = [figures[index] for figures in curve.values()]
        axes.plot([f"{count:,}" for count in curve], values, "o-", color=colour, label=name)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None})


PARTS = {"insult": insult, "drift": drift, "poison": poison}


def main(
    data: Annotated[Path, typer.Argument(help="The folder that docs/training.md describes.")],
    parts: Annotated[list[str] | None, typer.Argument(help="insult, drift or poison. Unset: all.")] = None,
    old_sets: Annotated[bool, typer.Option(help="Score the large test sets: a minute a model.")] = True,
):
    if set(parts or ()) - PARTS.keys():
        raise typer.BadParameter(f"the parts are {', '.join(PARTS)}")
    passed = [PARTS[name](Corpus(data), old_sets) for name in parts or PARTS]
    raise typer.Exit(0 if all(passed) else 1)


if __name__ == "__main__":
    typer.run(main)
