"""From a verdict to a decision, by thresholds and lists of terms."""

from hashlib import blake2b
from pathlib import Path

import orjson
import structlog

from models.errors import ModstreamError
from models.fold import fold
from models.verdict import Verdict, apply_edits
from stream.events import Decision, Reason
from stream.rules import SCORES, Rules, read_rules
from stream.terms import Terms

log = structlog.get_logger()

Ruling = tuple[Decision, list[Reason]]

DEFAULT_REVIEW_RISK = 0.5
# Keeps an event small, whatever a post holds.
MAX_TERM_REASONS = 10


class Policy:
    """Never changes. With no rules, it reviews at a risk of 0.5 and never blocks."""

    def __init__(self, rules: Rules | None = None) -> None:
        rules = rules or Rules()
        review = {"risk": DEFAULT_REVIEW_RISK} | rules.review
        self._levels: list[tuple[Decision, list[tuple[str, float]], Terms]] = [
            ("block", sorted(rules.block.items()), Terms(rules.terms.block, masks=True)),
            ("review", sorted(review.items()), Terms(rules.terms.review, masks=True)),
        ]
        self._flags_terms = bool(rules.terms.block or rules.terms.review)
        # A mask could hide a different word from the one that is allowed.
        self._allowed = Terms(rules.terms.allow, masks=False)
        terms = {name: sorted(terms) for name, terms in rules.terms}
        content = orjson.dumps([review, rules.block, terms], option=orjson.OPT_SORT_KEYS)
        self.version = blake2b(content, digest_size=6).hexdigest()

    def decide(self, text: str, verdict: Verdict) -> Ruling:
        """The harshest decision that a rule asks for, with each rule that asks for it."""
        if verdict["status"] == "unscored":
            return "review", [{"rule": "unscored"}]
        scores = verdict.get("scores")
        readings = _readings(text, verdict) if self._flags_terms else ()
        for decision, thresholds, terms in self._levels:
            reasons: list[Reason] = []
            for name, threshold in thresholds:
                if scores and (value := SCORES[name](scores)) >= threshold:
                    reasons.append({"rule": name, "value": value, "threshold": threshold})
            if readings:
                found = dict.fromkeys(term for reading in readings for term, _, _ in terms.find(reading))
                reasons += [{"rule": "term", "value": term} for term in list(found)[:MAX_TERM_REASONS]]
            if reasons:
                return decision, reasons
        if verdict["status"] == "unsupported_language":
            return "abstain", [{"rule": "unsupported_language"}]
        return "allow", []

    def without_allowed(self, text: str, verdict: Verdict) -> tuple[str, list[Reason]] | None:
        """The text less its allowed terms, and a reason for each. None if it has none."""
        if not self._allowed or verdict["status"] == "unscored":
            return None
        folded = fold(text)
        cuts = [(*folded.origin(start, end), term) for term, start, end in self._allowed.find(folded.text)]
        for edit in verdict["edits"]:
            for term, start, end in self._allowed.find(edit["to"]):
                if end - start == len(edit["to"]):
                    cuts.append((edit["start"], edit["end"], term))
        if not cuts:
            return None
        kept, done = [], 0
        for start, end, _ in sorted(cuts):
            kept.append(text[done:start].strip())
            done = max(done, end)
        kept.append(text[done:].strip())
        terms = list(dict.fromkeys(term for _, _, term in cuts))[:MAX_TERM_REASONS]
        return " ".join(filter(None, kept)), [{"rule": "allowed_term", "value": term} for term in terms]


class PolicyFile:
    """The policy that a file last validly held."""

    def __init__(self, path: Path | None) -> None:
        """With no path, the default policy. Raises ModstreamError for a bad file."""
        self._path = path
        self._seen = _stamp(path) if path else None
        self.policy = Policy(read_rules(path) if path else None)
        # Whether the file as it now stands was refused.
        self.refused = False

    def refresh(self) -> Policy:
        """Reads the file again if it has changed. A bad one is logged once, and the old policy stays."""
        if self._path and (stamp := _stamp(self._path)) != self._seen:
            self._seen = stamp
            try:
                self.policy = Policy(read_rules(self._path))
            except ModstreamError as error:
                self.refused = True
                log.error("policy refused; the old one stays", fault=str(error), policy=self.policy.version)
            else:
                self.refused = False
                log.info("policy loaded", policy=self.policy.version)
        return self.policy


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Follows links, which is how Kubernetes swaps a mounted file."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _readings(text: str, verdict: Verdict) -> tuple[str, ...]:
    """Both, because the normalizer may uncover a term or may turn one into another word."""
    if not verdict["edits"]:
        return (fold(text).text,)
    return fold(text).text, fold(apply_edits(text, verdict["edits"])).text
