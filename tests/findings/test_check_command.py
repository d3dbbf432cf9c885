import json
from pathlib import Path

import pytest

from ray_agents import Claim, OverBudget, Passage, UsageError, check
from tests.support.cli import cli
from tests.support.model_server import ModelServer

SOURCE = "The lift takes 40 people."
LINES = [
    {"id": "a", "claim": "The lift takes 40 people.", "evidence": SOURCE},
    {"id": 7, "claim": "The lift takes 25 people.", "evidence": ["It is red.", SOURCE]},
]
VERDICT = json.dumps(
    {"verdicts": [{"claim": 1, "reason": "It is a tram.", "support": "contradicted", "score": 0}]}
)


def test_the_command_prints_a_line_for_each_claim():
    text = "".join(json.dumps(line) + "\r\n\r\n" for line in LINES)
    done = cli("check", "-", "--json", input=text)
    right, wrong = map(json.loads, done.stdout.splitlines())
    assert right == {"id": "a", "support": "supported", "score": 1.0, "unsupported_figures": []}
    assert (wrong["id"], wrong["support"], wrong["unsupported_figures"]) == (7, "contradicted", ["25"])
    assert "Checked 2 of 2 claims" in done.stderr


def test_a_spreadsheet_is_read_and_a_checker_is_imported():
    Path("claims.csv").write_text(f"\ufeffClaim;Evidence\nIt is red.;{SOURCE}\n")
    Path("mine.py").write_text(
        "from ray_agents import Verdict\n"
        "class Strict:\n"
        "    def check(self, claims):\n"
        "        return [Verdict('unsupported', 0.1, 'No colour is given.') for _ in claims]\n"
    )
    lines = cli("check", "claims.csv", "--check-model", "mine:Strict").stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["unsupported", "0.10", "2:", "It", "is", "red."],
        ["⚠", "No", "colour", "is", "given."],
    ]


@pytest.mark.parametrize(
    "claim, message",
    [
        ({"evidence": SOURCE}, "Claim 2: `claim` is missing"),
        ({"claim": "It is."}, "Claim 2: `evidence` must be"),
        ({"claim": "It is.", "evidence": [{"text": SOURCE}]}, "Claim 2: `evidence` must be"),
        ({"claim": "It is.", "evidence": "x" * 1_000_001}, "Claim 2: a claim takes at most"),
    ],
)
def test_a_bad_claim_is_named_before_anything_is_spent(claim, message):
    with ModelServer([VERDICT]) as server, pytest.raises(UsageError, match=message):
        check([LINES[0], claim], check_model="chat/m", base_url=server.url)
    assert server.requests == []


def test_a_claim_with_no_evidence_is_unsupported():
    assert check([{"claim": "It is red.", "evidence": []}])[0].support == "unsupported"


async def test_a_chat_model_checks_under_a_cap_even_from_a_running_loop():
    claims = [Claim("The lift takes 40 people.", (Passage("lift.md", "Lift", SOURCE),))]
    with ModelServer([VERDICT]) as server:
        options = {"check_model": "chat/m", "base_url": server.url, "price": "10,10"}
        [verdict] = check(claims, max_cost=1, **options)
        assert (verdict.support, verdict.flag) == ("contradicted", "It is a tram.")
        with pytest.raises(OverBudget):
            check(claims, max_cost=0.001, **options)
    assert len(server.requests) == 1
