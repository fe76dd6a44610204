"""Rules beside a pruned tree, which reads the same way."""

from sklearn.tree import DecisionTreeClassifier

RIVALS = [
    {
        "ours": {"name": "rules"},
        "peers": lambda: [
            DecisionTreeClassifier(min_samples_leaf=10, ccp_alpha=1e-4, random_state=0)
        ],
    }
]
