"""What PostgreSQL does alone with the least that a durable append can be: one update and one insert."""

import re
import subprocess

import psycopg

TABLES = """
CREATE TABLE IF NOT EXISTS heads (id int PRIMARY KEY, length bigint, touched timestamptz) WITH (fillfactor = 70);
CREATE TABLE IF NOT EXISTS log (head int, position bigint, name uuid, data bytea,
  PRIMARY KEY (head, position), UNIQUE (head, name));
INSERT INTO heads SELECT n, 0 FROM generate_series(1, 30000) n ON CONFLICT DO NOTHING;
"""
APPEND = r"""\set head random(1, 30000)
WITH h AS (UPDATE heads SET length = length + 1, touched = now() WHERE id = :head RETURNING id, length)
INSERT INTO log SELECT id, length, gen_random_uuid(), convert_to(repeat('e', 700), 'UTF8') FROM h;
"""


def appends_per_second(url: str, clients: int, seconds: int) -> float:
    with psycopg.connect(url) as connection:
        connection.execute(TABLES)
    command = ["pgbench", "--no-vacuum", "--protocol=prepared", f"--client={clients}", f"--time={seconds}", "-f-", url]
    report = subprocess.run(command, input=APPEND, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0])
