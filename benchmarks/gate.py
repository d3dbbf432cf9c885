"""How often the selection loop promotes simulated candidates: `python -m benchmarks.gate`."""

import asyncio

from tests.support.simulation import Candidate, promotions

CASES = {
    "no better": Candidate(0.5),
    "5 points better": Candidate(0.55),
    "10 points better": Candidate(0.6),
    "15 points better": Candidate(0.65),
    "13 points better, and 15 worse on a private suite": Candidate(0.63, private=0.35),
    "13 points better, and 5 worse on a private suite": Candidate(0.63, private=0.45),
    "15 points better, at 1.2 times the cost": Candidate(0.65, cost=1.2),
}

if __name__ == "__main__":
    for name, candidate in CASES.items():
        print(f"{name}: promoted in {asyncio.run(promotions(candidate))} of 200 trials", flush=True)
