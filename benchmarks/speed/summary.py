"""What follows from the other sections' figures: the bars, the plot and the sizing table."""

from contextlib import suppress
from math import ceil
from statistics import median

from benchmarks.speed.figures import number, spread, table
from benchmarks.speed.peers import ABUSE, DISGUISED, EVERYDAY, NO_EXIT, TWEETS
from benchmarks.speed.scoring import COLD, LENGTHS, OFF, SIZES, WAVE, WAVE_REDIS
from stream.settings import CacheSettings

RATES = (1000, 100_000, 1_000_000)


def _times(kind, peer):
    return lambda figures: figures.ratios(f"{kind} {peer}", f"{kind} ours")


def _cold(figures):
    return [100 * (ratio - 1) for ratio in figures.ratios(COLD, OFF)]


def _by_character(figures):
    short, long = LENGTHS[0], LENGTHS[-1]
    return [ratio * short / long for ratio in figures.ratios(f"{long:,} characters", f"{short:,} characters")]


# What is measured, its section, its values, and the bar.
BARS = [
    ("times Detoxify as it ships", "peers", _times(TWEETS, "shipped"), "≥ 80"),
    ("the same on everyday tweets", "peers", _times(EVERYDAY, "shipped"), "≥ 80"),
    ("the same with no early exit", "peers", _times(NO_EXIT, "shipped"), "≥ 45"),
    ("the same on abuse alone", "peers", _times(ABUSE, "shipped"), "≥ 45"),
    ("the same on disguised abuse alone", "peers", _times(DISGUISED, "shipped"), "≥ 45"),
    ("times Detoxify tuned", "peers", _times(TWEETS, "tuned"), "≥ 7"),
    ("the pipeline, times a usual Faust agent", "pipeline", lambda f: f.ratios("agent", "ours"), "≥ 6"),
    (
        "a worker's rate, % of the model's alone",
        "worker",
        lambda f: [100 * ratio for ratio in f.ratios("model", "top worker_seconds")],
        "≥ 85",
    ),
    ("p99 at half the top rate, ms", "worker", lambda f: [1e3 * each for each in f["half p99"]], "≤ 100"),
    ("a worker's peak memory, MB", "worker", lambda f: f["MB"], "≤ 400"),
    ("a worker's start to ready, seconds", "worker", lambda f: f["ready"], "≤ 5"),
    ("a spam wave in `score`, times the rate", "cache", lambda f: f.ratios(OFF, WAVE), "≥ 4"),
    ("the same with Redis", "cache", lambda f: f.ratios(OFF, WAVE_REDIS), "≥ 4"),
    ("the same in a worker", "worker-cache", lambda f: f.ratios(OFF, WAVE_REDIS), "≥ 4"),
    ("a cold cache in `score`, % more time", "cache", _cold, "≤ 5"),
    ("the same in a worker", "worker-cache", _cold, "≤ 5"),
    ("time a character at 100,000 characters, over that at 1,000", "traffic", _by_character, "≤ 1.2"),
    (
        "memory for a million posts, over that for 100,000",
        "million",
        lambda f: f.ratios(f"{SIZES[1]} MB", f"{SIZES[0]} MB"),
        "≤ 1.1",
    ),
    ("HTTP, p99 for one client, ms", "http", lambda f: f["1 p99, ms"], "≤ 15"),
    ("HTTP with 64 clients, % of `score`'s rate", "http", lambda f: f["64 % of `score`'s rate"], "≥ 50"),
]


def summary(run):
    """In short"""
    rows = []
    for name, section, measure, bar in BARS:
        try:
            values, (sign, limit) = measure(run.saved(section)), bar.split()
        except FileNotFoundError:
            rows.append([name, "not measured", bar, ""])
        else:
            met = median(values) >= float(limit) if sign == "≥" else median(values) <= float(limit)
            rows.append([name, spread(values), bar, "yes" if met else "**no**"])
    picture = ""
    with suppress(FileNotFoundError):
        _plot(run.saved("peers"), run.out / "speed.svg")
        picture = "![Posts a second on one core: modstream and Detoxify](speed.svg)\n\n"
    return picture + table(["", "measured", "bar", "met"], rows)


def _plot(figures, path):
    from matplotlib.figure import Figure

    bars = {
        "Detoxify as it ships": f"{TWEETS} shipped",
        "Detoxify tuned": f"{TWEETS} tuned",
        "modstream, no early exit": f"{NO_EXIT} ours",
        "modstream": f"{TWEETS} ours",
    }
    rates = [1 / figures.median(name) for name in bars.values()]
    least, most = ([1 / pick(figures[name]) for name in bars.values()] for pick in (max, min))
    errors = [[abs(rate - end) for rate, end in zip(rates, ends, strict=True)] for ends in (least, most)]
    figure = Figure(figsize=(6, 1.9), layout="constrained")
    axes = figure.add_subplot(xlabel="tweets a second on one core")
    drawn = axes.barh(list(bars), rates, xerr=errors, color=["grey", "grey", "#56b4e9", "#0072b2"])
    axes.bar_label(drawn, [f"{rate:,.0f}" for rate in rates], padding=4)
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def sizing(run):
    """Sizing"""
    worker, cache = run.saved("worker").median, run.saved("worker-cache").median
    broker = run.saved("pipeline").median("ours broker"), worker("half broker_seconds")
    to_workers = worker("top bytes_in")
    from_workers = worker("top bytes_out") * (1 + worker("flagged"))
    measured = [
        ["a worker's top rate, posts a second", number(worker("top rate"))],
        ["a worker's memory, MB", number(worker("MB"))],
        ["the broker's CPU-µs a post, in full batches", number(1e6 * broker[0])],
        ["the same when posts come one by one", number(1e6 * broker[1])],
        ["bytes a post, to the workers", number(to_workers)],
        ["bytes a post, from them", number(from_workers)],
        ["Redis's CPU-µs a new post", number(1e6 * cache("Redis seconds"))],
        ["bytes a new post, to and from Redis", number(cache("Redis traffic"))],
        ["bytes a verdict, in Redis", number(cache("Redis bytes"))],
    ]

    def replicas(rate):
        return ceil(2 * rate / worker("top rate"))

    kept = CacheSettings().cache_seconds
    needs = {
        "cores, flat out": lambda rate: number(rate / worker("top rate")),
        "replicas of one core, each at half its top rate": lambda rate: f"{replicas(rate):,}",
        "input partitions, two a replica": lambda rate: f"{2 * replicas(rate):,}",
        "workers' memory, GB": lambda rate: number(replicas(rate) * worker("MB") / 1024),
        "brokers' cores, in full batches": lambda rate: number(rate * broker[0]),
        "the same when posts come one by one": lambda rate: number(rate * broker[1]),
        "Kafka to the workers, MB a second": lambda rate: number(rate * to_workers / 1e6),
        "workers to Kafka, MB a second": lambda rate: number(rate * from_workers / 1e6),
        "Redis's cores": lambda rate: number(rate * cache("Redis seconds")),
        "Redis's traffic, MB a second": lambda rate: number(rate * cache("Redis traffic") / 1e6),
        f"Redis's memory at `cache_seconds` {kept}, GB": lambda r: number(
            r * kept * cache("Redis bytes") / 1e9
        ),
        "the same at 60 seconds, GB": lambda rate: number(rate * 60 * cache("Redis bytes") / 1e9),
    }
    rows = [[name, *map(need, RATES)] for name, need in needs.items()]
    header = ["extrapolated, for posts a second:", *(f"{rate:,}" for rate in RATES)]
    return f"{table(['measured', ''], measured)}\n{table(header, rows)}"
