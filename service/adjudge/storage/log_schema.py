"""The decision log's tables. After a release, a change here needs a migration and a new `SCHEMA`.

Whatever hangs on a decision refers to it with `decision_id()`, and so goes when it is erased or
expires. That column must lead an index, or each such deletion scans the table.
"""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, MetaData, Table, Text

from adjudge.storage.schema import Moment

SCHEMA = 1

# SQLite keeps rows in the order of their key only if its type is spelled INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()


def decision_id(*, primary_key: bool = True) -> Column[int]:
    return Column(
        "decision_id",
        Id,
        ForeignKey("decisions.id", ondelete="CASCADE"),
        primary_key=primary_key,
        nullable=False,
        index=not primary_key,
    )


decisions = Table(
    "decisions",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("model", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("key", Text, nullable=False),
    Column("decision", Text),
    Column("record", Text, nullable=False),
    Column("prediction", Text, nullable=False),
    # The only index, since predict pays for each. Searching and counting need nothing else.
    Index("decisions_by_model", "model", "id", "version", "decision"),
)

outcomes = Table(
    "outcomes",
    metadata,
    decision_id(),
    Column("model", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("recorded_at", Moment, nullable=False),
    Index("outcomes_by_model", "model", "decision_id"),
)
