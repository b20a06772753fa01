"""Uses Superset as a person would, once for each address, and prints what it showed as JSON."""

import json
import sys
from typing import Any

from superset.app import create_app

client = create_app().test_client()
login = client.post("/api/v1/security/login", json={"username": "admin", "password": "admin", "provider": "db"})
headers = {"Authorization": "Bearer " + login.json["access_token"]}


def call(path: str, body: dict[str, Any] | None = None) -> Any:
    answer = client.open("/api/v1/" + path, method="GET" if body is None else "POST", json=body, headers=headers)
    if answer.status_code >= 300:
        sys.exit(f"{path} {body}: {answer.status_code} {answer.text}")
    return answer.json


def use(address: str, has_chrefresh: bool) -> dict[str, Any]:
    connection = {"database_name": address, "sqlalchemy_uri": f"clickhousedb://default@{address}/d"}
    call("database/test_connection/", connection)
    database = call("database/", connection | {"allow_dml": True})["id"]

    def lab(sql: str) -> Any:
        return call("sqllab/execute/", {"database_id": database, "schema": "d", "sql": sql, "queryLimit": 1000}).get("data")

    def tables(schema: str) -> list[str]:
        listed = call(f"database/{database}/tables/?q=(schema_name:{schema},force:!t)")["result"]
        return sorted(table["value"] for table in listed if not table["value"].startswith(".inner"))

    def chart(schema: str, table: str, metric: str) -> Any:
        dataset = call("dataset/", {"database": database, "schema": schema, "table_name": table})["id"]
        query = {"metrics": [{"expressionType": "SQL", "sqlExpression": metric, "label": "value"}]}
        drawn = call("chart/data", {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True})
        client.delete(f"/api/v1/dataset/{dataset}", headers=headers)  # the other address needs its name
        return drawn["result"][0]["data"]

    lab("CREATE MATERIALIZED VIEW d.v REFRESH EVERY 50 YEAR ENGINE = MergeTree ORDER BY x AS SELECT x FROM d.src")
    for sql in ["SYSTEM WAIT VIEW d.v", "INSERT INTO d.src SELECT 4", "SYSTEM REFRESH VIEW d.v", "SYSTEM WAIT VIEW d.v"]:
        lab(sql)
    columns = call(f"database/{database}/table_metadata/?name=v&schema=d")["columns"]
    shown = {
        "tables": tables("d"),
        "columns": [[column["name"], column["type"]] for column in columns],
        "chart": chart("d", "v", "sum(x)"),
        "states": chart("system", "view_refreshes", "sum(written_rows)"),
        "lab": lab("SELECT view, written_rows FROM system.view_refreshes"),
    }
    if has_chrefresh:
        lab("ALTER TABLE d.v MODIFY REFRESH EVERY 50 YEAR SETTINGS keep_versions = 1")
        for sql in ["INSERT INTO d.src SELECT 5", "SYSTEM REFRESH VIEW d.v", "SYSTEM WAIT VIEW d.v", "SELECT chrefresh_rollback('d.v')"]:
            lab(sql)
        successes = chart("system", "view_refresh_log", "countIf(outcome = 'Success') >= 3")
        shown["own"] = ["view_refresh_log" in tables("system"), successes, lab("SELECT count() AS n FROM v")]
    return shown


print("\n" + json.dumps([use(sys.argv[1], False), use(sys.argv[2], True)]))
