"""The command that scores the recommenders on a usage trace. It needs no cluster and no database."""

import gzip
import io
import json
import zlib
from collections.abc import Mapping
from typing import IO

import click
import msgspec

from dashboard.ui.columns import aligned
from sizing.backtest import replay
from sizing.backtest.trace import Point, read_trace
from sizing.quantities import MI
from sizing.values import InvalidValue

LARGEST = 64 * MI
_HEADS = ("Rule", "CPU slack", "CPU above target", "Memory slack", "Memory overruns", "Evictions", "Job-days")


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--format", "form", type=click.Choice(["table", "json"], case_sensitive=False), default="table")
def backtest(file: IO[bytes], form: str) -> None:
    """Score the recommenders on a usage trace.

    FILE is a CSV, gzipped or not, with the columns job, minute, cpu_millicores and memory_bytes; - is standard input.
    """
    try:
        scores = replay.backtest(load(file))
    except InvalidValue as error:
        raise click.ClickException(f"{click.format_filename(getattr(file, 'name', '-'))}: {error}") from None
    click.echo(json.dumps(msgspec.to_builtins(scores), indent=2) if form == "json" else table(scores))


def load(file: IO[bytes]) -> dict[str, list[Point]]:
    data = file.read(LARGEST + 1)
    if data.startswith(b"\x1f\x8b") and len(data) <= LARGEST:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidValue(f"the gzip file is damaged ({error}); copy or pack it again") from None
    if len(data) > LARGEST:
        raise InvalidValue(f"it holds over {LARGEST // MI} MiB of text; split it by job")
    try:
        return read_trace(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidValue(f"line {line}: this is not UTF-8 text; save the file as CSV UTF-8") from None


def table(scores: Mapping[str, replay.Score]) -> str:
    rows = [_HEADS] + [
        (
            name,
            f"{score.cpu_slack:.1%}",
            f"{score.cpu_above:.2%}",
            f"{score.memory_slack:.1%}",
            str(score.memory_overruns),
            "-" if score.evictions is None else str(score.evictions),
            str(score.job_days),
        )
        for name, score in scores.items()
    ]
    return "\n".join(aligned(rows, figures=range(1, len(_HEADS))))


COMMANDS = [backtest]
