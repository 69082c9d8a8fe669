"""The tables beside the events. One set of SQL serves both databases."""

from sqlalchemy import JSON, BigInteger, Column, Double, LargeBinary, MetaData, Table, Text

EVENTS = "missionlog_events"
FORMAT_VERSION = 2

# Ids are compared as bytes: it is faster, and orders them alike on both databases.
Id = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

blobs = Table(
    "missionlog_blobs",
    metadata,
    Column("owner", Id, primary_key=True),  # the mission's stream, so that a purge touches no other
    Column("sha256", Id, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Blobs that no event names yet: an uploaded file's, or those copied for a mission that is about to start.
uploads = Table(
    "missionlog_uploads",
    metadata,
    Column("owner", Id, primary_key=True),  # of the blobs
    Column("expires_at", Double, nullable=False, index=True),
    # Only for an upload, and only once it is whole:
    Column("name", Id, unique=True),  # WORKSPACE/ID
    Column("file", JSON),
)

# How far each reader of the log has come, and under the name "format", the store's format version.
cursors = Table(
    "missionlog_cursors",
    metadata,
    Column("name", Id, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

# For searches: a hash of something that can be looked for, and a block of the log that has it.
search_terms = Table(
    "missionlog_search_terms",
    metadata,
    Column("term", BigInteger, primary_key=True, autoincrement=False),
    Column("block", BigInteger, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

# One row: the identity that the database had when it was last opened for writing. In a copy, it is out of date.
identity = Table("missionlog_identity", metadata, Column("identity", Id, primary_key=True))

heartbeats = Table(
    "missionlog_heartbeats",
    metadata,
    Column("lease_hash", Id, primary_key=True),
    Column("expires_at", Double, nullable=False),
)

parked = Table(
    "missionlog_parked",
    metadata,
    Column("stream", Id, primary_key=True),
    Column("workspace", Id, nullable=False),
    Column("error", Text, nullable=False),
    Column("parked_at", Double, nullable=False),
)

# The values of workspaces' secrets. A workspace's events say which row is each name's.
secret_values = Table(
    "missionlog_secrets",
    metadata,
    Column("id", Id, primary_key=True),
    Column("workspace", Id, nullable=False, index=True),
    Column("value", Text, nullable=False),  # encrypted
)

# How many requests the processes have been allowed for a workspace in one second.
request_counts = Table(
    "missionlog_request_counts",
    metadata,
    Column("workspace", Id, primary_key=True),
    Column("second", BigInteger, nullable=False),
    Column("taken", BigInteger, nullable=False),
)
