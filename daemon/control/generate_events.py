#!/usr/bin/env python3
"""Makes the rows of the daemon's event table, and the journal catalog, from events.txt."""

import sys
import uuid
from pathlib import Path

# Journals hold the ids that are made from this, so it never changes.
NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "org.fenced.Cluster")


def main(source: str, rows_path: str, catalog_path: str) -> None:
    lines = [line.split(maxsplit=1) for line in Path(source).read_text().splitlines()
             if line and not line.startswith("#")]
    rows = catalog = ""
    for marked, meaning in sorted(lines, key=lambda line: line[0].rstrip("*")):
        name = marked.rstrip("*")
        message_id = uuid.uuid5(NAMESPACE, name).hex
        rows += f'{{"{name}", "{message_id}", {str(marked != name).lower()}}},\n'
        catalog += (f"-- {message_id}\nSubject: {meaning}\nDefined-By: fenced\n\n"
                    f"This is fenced's event {name}. `fencectl status` shows how the\n"
                    "cluster stands now, and `fencectl why NAME` explains a service or node.\n\n")
    Path(rows_path).write_text(rows)
    Path(catalog_path).write_text(catalog)


if __name__ == "__main__":
    main(*sys.argv[1:])
