"""Usage: run.py CLIENT PORT [STATEMENT...]

Prints the result of each statement, as a JSON list. Without statements, it uses
what is special about the client and prints what that gave.
"""

import json
import re
import sys

ROWS = [(1, "SYSTEM STOP VIEWS")] * 100_000
SUM = (
    "SELECT (SELECT sum(n) FROM d.sink) + sum(n) + {p:UInt8}"
    " + (SELECT count() FROM system.view_refreshes) FROM e"
)


class Driver:
    def __init__(self, port, compression):
        from clickhouse_driver import Client

        self.client = Client("127.0.0.1", port=port, compression=compression, settings={"server_side_params": True})

    def run(self, sql):
        return self.client.execute(sql)

    def special(self):
        self.client.execute("INSERT INTO d.sink VALUES", ROWS, settings={"insert_block_size": 30_000})
        table = {"name": "e", "structure": [("n", "UInt64")], "data": [{"n": 3}]}
        yield self.client.execute(SUM, {"p": 5}, external_tables=[table])
        endless = self.client.execute_iter("SELECT number FROM system.numbers", settings={"max_block_size": 100})
        yield [next(endless)]
        self.client.cancel()
        yield self.run("SELECT count() FROM system.view_refreshes")


class Connect:
    def __init__(self, port, compression, **options):
        import clickhouse_connect

        self.client = clickhouse_connect.get_client(host="127.0.0.1", port=port, compress=compression, **options)

    def run(self, sql):
        if re.match("SELECT|SHOW|DESCRIBE|EXISTS", sql):
            return self.client.query(sql).result_rows
        self.client.command(sql)
        return []

    def special(self):
        from clickhouse_connect.driver.external import ExternalData

        summary = self.client.insert("d.sink", ROWS, settings={"async_insert": 0})
        assert summary.written_rows == len(ROWS), summary.summary
        table = ExternalData(file_name="e.csv", data=b"3\n", fmt="CSV", structure="n UInt64")
        yield self.client.query(SUM, parameters={"p": 5}, external_data=table).result_rows
        with self.client.query_rows_stream("SELECT number FROM numbers(1000000)") as rows:
            yield [min(rows)]
        self.client.command("CREATE TEMPORARY TABLE mine (n UInt8)")
        yield self.run("SELECT count() FROM mine, system.view_refreshes")


CLIENTS = {
    "driver": lambda port: Driver(port, False),
    "driver-lz4": lambda port: Driver(port, "lz4"),
    "connect": lambda port: Connect(port, "lz4"),
    "connect-form": lambda port: Connect(port, "zstd", form_encode_query_params=True),
}


def text(rows):
    return "\n".join(" ".join(map(str, row)) for row in rows)


def result(client, sql):
    try:
        return text(client.run(sql))
    except Exception as error:
        code = re.search(r"Code: (\d+)", str(error))
        if not code:
            raise
        return f"error {code[1]}"


def main(name, port, *statements):
    client = CLIENTS[name](int(port))
    results = [result(client, sql) for sql in statements] or [text(rows) for rows in client.special()]
    json.dump(results, sys.stdout)


main(*sys.argv[1:])
