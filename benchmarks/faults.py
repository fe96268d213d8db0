"""Does each fault to real workers on Apache Kafka, and prints the table in docs/guarantee.md."""

import typer

from benchmarks.services import services
from tests.worker.faults import FAULTS, worker_killed
from tests.worker.rig import Rig

SECONDS_AFTER_A_KILL = 20


def main(only: str = typer.Option("", help="Just the faults whose function's name holds this.")):
    kept = True
    print("| fault | posts in | lost | duplicated | seconds to recover |\n|---|--:|--:|--:|--:|")
    with services() as servers:
        for fault in [fault for fault in FAULTS if only in fault.__name__]:
            with Rig(*servers) as rig:
                fault(rig)
                outcome = rig.compare()
            seconds = "" if rig.seconds_to_recover is None else f"{rig.seconds_to_recover:.1f}"
            cells = [fault.__doc__, f"{outcome.records:,}", outcome.lost, f"{outcome.duplicated:,}", seconds]
            print("|", " | ".join(map(str, cells)), "|", *outcome.violations, flush=True)
            kept &= not outcome.lost and not outcome.violations
            if fault is worker_killed and rig.seconds_to_recover > SECONDS_AFTER_A_KILL:
                typer.echo(f"recovery from a kill took over {SECONDS_AFTER_A_KILL} s", err=True)
                kept = False
    raise typer.Exit(0 if kept else 1)


if __name__ == "__main__":
    typer.run(main)
