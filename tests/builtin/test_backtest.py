"""`justright backtest`: its scores, and files as people save them."""

import gzip
import json

import pytest
from click.testing import CliRunner

from dashboard.cli import backtest as command
from sizing.backtest.replay import backtest
from sizing.backtest.trace import read_trace
from sizing.quantities import MI
from sizing.values import InvalidValue

HEADER = "job,minute,cpu_millicores,memory_bytes\n"
POINTS = {"web": [(0, 1070, 2951157928), (1440, 250.5, 1000)]}


def job(days, usage):
    return [(minute, *usage(minute // 1440)) for minute in range(0, days * 1440, 15)]


def run(data, *arguments):
    return CliRunner().invoke(command.backtest, ["-", *arguments], input=data)


def test_flat_job_is_scored_from_its_fourth_day():
    scores = backtest({"flat": job(5, lambda day: (1000, 1000 * MI)), "short": job(3, lambda day: (1, 1))})
    assert {name: (s.job_days, s.memory_overruns, s.cpu_above, s.evictions) for name, s in scores.items()} == {
        "vpa": (2, 0, 0, 0),
        "krr": (2, 0, 0, None),
        "justright-balanced": (2, 0, 0, 0),
        "justright-safe": (2, 0, 0, 0),
    }
    assert (scores["krr"].cpu_slack, scores["krr"].memory_slack) == pytest.approx((0, 1 - 1 / 1.15))
    # The VPA's bucket for 1000m ends at 1016.28m.
    assert scores["vpa"].cpu_slack == pytest.approx(1 - 1000 / (1016.28 * 1.15), abs=1e-5)
    assert scores["justright-safe"].memory_slack == pytest.approx(1 - 1 / 1.13, abs=1e-3)


def test_no_rule_sees_a_jump_coming_and_the_updater_follows_it():
    scores = backtest({"jump": job(5, lambda day: (500, 500 * MI) if day < 3 else (2000, 2000 * MI))})
    assert {(s.memory_overruns, s.cpu_above) for s in scores.values()} == {(1, 0.5)}
    assert [s.evictions for s in scores.values()] == [1, None, 1, 1]


def test_command_reads_plain_and_gzipped_files_alike():
    text = HEADER + "".join(f"web,{m},{c},{b}\n" for m, c, b in job(4, lambda day: (300, 400 * MI)))
    plain = run(text, "--format", "json")
    saved = run(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")), "--format", "json")
    assert json.loads(plain.output) == json.loads(saved.output)
    assert json.loads(plain.output)["krr"] == {
        "cpu_slack": 0,
        "cpu_above": 0,
        "memory_slack": pytest.approx(0.1304, abs=1e-4),
        "memory_overruns": 0,
        "evictions": None,
        "job_days": 1,
    }
    assert run(text).output.splitlines()[2].split() == ["krr", "0.0%", "0.00%", "13.0%", "0", "-", "1"]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "web,1440,250.5,1000\rweb,0,1070,2951157928\r\n\n,,,\nweb,0,1070,2951157928",
        HEADER + 'web,0,"1,070","2,951,157,928"\nweb,"1,440",250.5,"1,000"\n',
        "sep=;\nUsage;;;\n\nJob;Minute;CPU (millicores);Memory bytes\nweb;0;1.070;2.951.157.928\nweb;1.440;250,5;1.000",
        "memory_bytes\tnote\tjob\tminute\tcpu_millicores\n2 951 157 928\tx\t web \t0\t1070\n1000\t\tweb\t1440\t250,5",
        HEADER + "web,0.0,1070.000,2.951157928E+09\n" + HEADER + "web,1440,250.500,1000,,\n",
    ],
)
def test_file_as_a_spreadsheet_saves_it_gives_the_same_samples(text):
    assert read_trace(text) == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the header lacks job, minute"),
        ("Usage\njob,minute,cpu,memory_bytes\n", "line 2: the header lacks cpu_millicores;"),
        (HEADER, "line 1: no samples"),
        (HEADER + "\nweb,0,1,2.95E+09", "line 3: memory_bytes '2.95E.09' has been rounded"),
        (HEADER.replace(",", ";") + "web;0;1.070;5", "line 2: cpu_millicores '1.070' can be read as decimals or"),
        (HEADER + 'web,0,1.5,5\nweb,5,"1,5",5', "line 3: cpu_millicores '1,5' does not use '.'"),
        (HEADER + "web,0,1,070,5", "line 2: it has 5 cells"),
        (HEADER + "web,0,-1,5", "line 2: cpu_millicores '-1' is negative"),
        (HEADER + "web,0,nan,5", "line 2: cpu_millicores 'nan' is not a number"),
        (HEADER + "web,0,1", "line 2: memory_bytes is empty"),
        (HEADER + "web,0,2951157928,5", "line 2: cpu_millicores '2951157928' is above the limit"),
        (HEADER + ",0,1,5", "line 2: the job is empty"),
        (HEADER + "web\0,0,1,5", "line 2: .* control character"),
        (HEADER + "web,0,1,5\nweb,0,2,5", "line 3: 'web' already has other values for minute 0"),
    ],
)
def test_bad_file_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(InvalidValue, match=message):
        read_trace(text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (HEADER.encode("utf-16"), "line 1: this is not UTF-8"),
        ((HEADER + "café,0,1,5").encode("cp1252"), "line 2: this is not UTF-8"),
        (gzip.compress(HEADER.encode())[:-12], "the gzip file is damaged"),
        (gzip.compress(b"0" * 2 * MI), "over 1 MiB"),
        (HEADER + "web,0,1,5", "nothing to score"),
    ],
    ids=["utf-16", "cp1252", "cut", "large", "short"],
)
def test_unusable_file_ends_the_command_with_a_message(data, message, monkeypatch):
    monkeypatch.setattr(command, "LARGEST", MI)
    result = run(data)
    assert (result.exit_code, message in result.output) == (1, True), result.output


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda: "a,0,1,1\n" * 3_000_000, "more than the limit of 3,000,000 lines"),
        (lambda: "".join(f"{n},0,1,1\n" for n in range(30_000)), "line 20002: .* limit of 20,000 jobs"),
        (lambda: "a,0,1,1" + "," * 1000, "line 2: .* limit of 1,000 columns"),
    ],
    ids=["lines", "jobs", "columns"],
)
def test_trace_that_would_fill_the_memory_is_refused_at_a_stated_limit(rows, message):
    with pytest.raises(InvalidValue, match=message):
        read_trace(HEADER + rows())


@pytest.mark.parametrize("again", ["cpu_millicores", '"CPU (millicores)"'])
def test_repeated_column_is_refused_with_its_line(again):
    with pytest.raises(InvalidValue, match="line 2: the header has cpu_millicores twice"):
        read_trace(f"Usage\n{HEADER.strip()},{again}\nweb,0,1,5,2\n")
