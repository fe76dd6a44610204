"""Reading the console's report pages, and a table whose names and labels are all markup."""

from html.parser import HTMLParser

import httpx

from tests.support.servers import KEY, loans

MARK = "<x-own a='\">"
DEBT, HOUSING, OUTCOME, BAD = (f"{name}{MARK}" for name in ("debt", "housing", "outcome", "bad"))
LENDING = {"task": "credit", "target": OUTCOME, "event": BAD, "algorithm": "logistic"}


def marked_loans(rows=200):
    return [
        {
            "step": step,
            "order": step // 4,
            "income": loan["income"],
            DEBT: loan["debt"],
            HOUSING: loan["housing"] + MARK,
            OUTCOME: loan["outcome"] + MARK,
        }
        for step, loan in enumerate(loans(rows))
    ]


def signed_in(server):
    headers = {"origin": server.url}
    client = httpx.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False)
    assert client.post("/sign-in", data={"key": KEY}).status_code == 303
    return client


class Page(HTMLParser):
    """A page that must have loaded, with no user's text turned into an element."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(response.text)
        assert "x-own" not in self.tags
        assert "style" not in dict(self.attributes)
        assert not {"nan", "inf", "None"} & set(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data.strip())


def page_and_card(console, model):
    return [Page(console.get(f"/models/{model}/versions/1{end}")) for end in ("", "/card")]
