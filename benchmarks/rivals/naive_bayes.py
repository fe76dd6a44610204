from sklearn.naive_bayes import GaussianNB

RIVALS = [{"ours": {"name": "naive_bayes"}, "peers": lambda: [GaussianNB()]}]
