"""queries.py duckdb|spark [QUERY...]: prints the answers to the queries of docs/clusters.md as JSON.

Each is under its heading, and a further one under its own text. Spark
runs on this machine, and listens on loopback only.
"""

import json
import re
import sys
from pathlib import Path

MANUAL = (Path(__file__).resolve().parents[2] / "docs/clusters.md").read_text()
engine, *further = sys.argv[1:]
for_duckdb, for_spark, *queries = re.findall(r"```sql\n(.*?);\n```", MANUAL, re.DOTALL)
queries = dict(zip(re.findall(r"^### (.*)", MANUAL, re.MULTILINE), queries, strict=True))

if engine == "duckdb":
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute(for_duckdb)

    def answer(query):
        cursor = database.execute(query)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
else:
    from pyspark.sql import SparkSession

    local = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    spark = SparkSession.builder.master("local[2]").config(map=local).getOrCreate()
    for statement in for_spark.split(";"):
        spark.sql(statement)

    def answer(query):
        return [row.asDict() for row in spark.sql(query).collect()]


print(
    json.dumps(
        {name: answer(query) for name, query in (queries | {query: query for query in further}).items()}
    )
)
