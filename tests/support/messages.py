"""Synthetic messages to a bank."""

import numpy as np

TOPICS = {
    "card": ["stolen", "card", "wallet", "lost"],
    "loan": ["borrow", "loan", "interest", "mortgage"],
    "refund": ["refund", "returned", "shop", "order"],
}
FILLERS = ["please", "my", "the", "help", "today", "with", "about", "hello", "need", "a", "now"]


def messages(count, seed=0):
    rng, records = np.random.default_rng(seed), []
    for row in range(count):
        topic = list(TOPICS)[row % 3]
        words = [*rng.choice(TOPICS[topic], 3), *rng.choice(FILLERS, rng.integers(3, 7))]
        records.append(
            {
                "message": " ".join(rng.permutation(words)),
                "topic": topic,
                "urgent": "yes" if "stolen" in words else "no",
                "hours": round(5 * (row % 3) + rng.normal(5, 1), 2),
            }
        )
    return records
