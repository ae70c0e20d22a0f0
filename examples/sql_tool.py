"""A SQL tool for an agent, over one SQLite file: python sql_tool.py DATABASE < query.sql.

The query needs no vetting. The file is mounted read-only, ATTACH opens no other file of yours,
and a runaway join meets the limits on time and memory.
"""

import sys
from pathlib import Path

import agentbox

# immutable=1 needs no lock or journal beside the file. So nothing may write to the database
# meanwhile, and one in WAL mode must have been checkpointed.
QUERY = """
import csv, sqlite3, sys
try:
    rows = sqlite3.connect(sys.argv[1] + "?immutable=1", uri=True).execute(sys.stdin.read())
    table = csv.writer(sys.stdout, lineterminator="\\n")
    table.writerow(column[0] for column in rows.description or ())
    table.writerows(rows)
except (sqlite3.Error, sqlite3.Warning) as error:
    sys.exit(f"SQL error: {error}")
"""


def run_sql(database: Path, sql: str) -> str:
    """Run one statement, and give the model its rows as CSV, or its error."""
    with agentbox.Sandbox(mounts=[database], memory="256m", isolation="auto") as box:
        uri = box.guest_path(database).as_uri()
        result = box.exec(["python3", "-c", QUERY, uri], input=sql, timeout=10)
    return result.summary(limit=8192)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: sql_tool.py DATABASE < query.sql")
    print(run_sql(Path(sys.argv[1]), sys.stdin.read()))
