"""Times `shuffled` from an S3 server with and without a delay, and the databases against their own clients.

`scripts/bench --sources` installs what this needs, but for GNU time, PostgreSQL and MariaDB.
The servers are on 127.0.0.1.
"""

import argparse
import json
import os
import shlex
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from statistics import median

from race import PROJECT, ROWDIFF, Json, Stopwatch, check
from workloads import DATASETS, make

DELAY = 0.03
NO_OBJECTS = b"<ListBucketResult></ListBucketResult>"
LINEITEM = """CREATE UNLOGGED TABLE lineitem (l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int,
    l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2),
    l_returnflag text, l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date,
    l_shipinstruct text, l_shipmode text, l_comment text)"""


class Bucket(ThreadingHTTPServer):
    """S3's HEAD and ranged GET, in a bucket with no folders.

    A full server would take the cores from rowdiff, and so hide the delay.
    """

    request_queue_size = 128
    folder: Path
    delay = 0.0
    sent: list[int]


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Bucket

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        if "list-type" in self.path:
            self.send_response(200)
            self.send_header("Content-Length", str(len(NO_OBJECTS)))
            self.end_headers()
            self.wfile.write(NO_OBJECTS)
            return
        file = self.server.folder / Path(self.path).name
        size = file.stat().st_size
        first, last = map(int, self.headers.get("Range", f"bytes=0-{size - 1}").removeprefix("bytes=").split("-"))
        self.send_response(206 if "Range" in self.headers else 200)
        headers = {"Content-Length": last + 1 - first, "Content-Range": f"bytes {first}-{last}/{size}", "ETag": '"1"'}
        for name, value in {**headers, "Last-Modified": self.date_time_string(0)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            with file.open("rb") as content:
                self.server.sent.append(self.connection.sendfile(content, first, last + 1 - first))

    do_HEAD = do_GET


def compare(runner: str, inputs: list[object], truth: Json, watch: Stopwatch) -> None:
    flags = ["-k", DATASETS["sf1"].keys, "--json", "--memory=512MiB", "--out", watch.scratch / "out"]
    (answer,) = watch.run(runner, [ROWDIFF, "compare", *inputs, *flags])["datasets"]
    columns = {column["name"]: count for column in answer["columns"] if (count := column["unmatched_rows_count"])}
    check(runner, {**answer, "columns": columns}, truth)


def s3(folder: Path, truth: Json, runs: int, watch: Stopwatch) -> None:
    server, files = Bucket(("127.0.0.1", 0), Request), ["source.parquet", "shuffled.parquet"]
    server.folder, server.sent = folder, []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy", AWS_ALLOW_HTTP="true")
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.server_port}"
    for _ in range(runs):
        for runner, server.delay in [("rowdiff", 0), ("rowdiff, delayed", DELAY)]:
            compare(runner, [f"s3://lake/{file}" for file in files], truth, watch)
    share = sum(server.sent) / 2 / runs / sum((folder / file).stat().st_size for file in files)
    row(f"S3, with 30 ms on each request; {share:.3f} of the bytes downloaded", "rowdiff, delayed", "rowdiff", watch)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def database(scratch: Path) -> Iterator[str]:
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port = free_port()

    def call(line: str) -> None:
        program, *words = shlex.split(line)
        user = "nobody" if os.geteuid() == 0 else None
        subprocess.run([tools / program, *words], cwd=scratch, user=user, env={}, check=True, capture_output=True)

    scratch.chmod(0o777)
    call("initdb -D data -U tester -A trust -E UTF8 --no-locale --no-sync")
    call(f"pg_ctl -w -D data -l log -o '-p {port} -h 127.0.0.1 -k {scratch} -F' start")
    try:
        yield f"postgresql://tester@127.0.0.1:{port}/postgres"
    finally:
        call("pg_ctl -D data -m immediate stop")


def postgres(folder: Path, truth: Json, runs: int, watch: Stopwatch) -> None:
    with tempfile.TemporaryDirectory() as scratch, database(Path(scratch)) as uri:
        psql = ["psql", "-XqAt", "-vON_ERROR_STOP=1", uri]
        load = ["-c", LINEITEM, "-c", "COPY lineitem FROM STDIN (FORMAT csv, HEADER)", "-c", "VACUUM FREEZE lineitem"]
        with (folder / "source.csv").open() as rows:
            subprocess.run([*psql, *load], stdin=rows, check=True)
        dump = f"\\copy lineitem TO '{watch.scratch}/dump' (FORMAT binary)"
        for _ in range(runs):
            watch.run("COPY", [*psql, "-c", dump, "-c", "SELECT '{}'"])
            inputs: list[object] = [uri, folder / "shuffled.parquet", "--source-option=dbtable=lineitem"]
            compare("rowdiff, PostgreSQL", inputs, truth, watch)
    row("PostgreSQL, against `\\copy` to a binary file", "rowdiff, PostgreSQL", "COPY", watch)


def first_rows(folder: Path, scratch: str) -> Path:
    """A million rows of the source, with its header."""
    with (folder / "source.csv").open() as rows, (path := Path(scratch, "million.csv")).open("w") as copy:
        copy.writelines(islice(rows, 1_000_001))
    return path


def recheck(folder: Path, _: Json, runs: int, watch: Stopwatch) -> None:
    """One round for 10,000 keys, against the rest of the same run."""
    with tempfile.TemporaryDirectory() as scratch, database(Path(scratch)) as uri:
        steps = [LINEITEM, f"\\copy lineitem FROM '{first_rows(folder, scratch)}' (FORMAT csv, HEADER)"]
        steps += ["CREATE TABLE a AS SELECT row_number() OVER () AS id, * FROM lineitem", "CREATE TABLE b AS TABLE a"]
        steps += [f"ALTER TABLE {table} ADD PRIMARY KEY (id)" for table in "ab"]
        steps += ["UPDATE b SET l_tax = 9 WHERE id % 100 = 0", "VACUUM FREEZE ANALYZE"]
        subprocess.run(["psql", "-Xq", "-vON_ERROR_STOP=1", uri, *(f"-c{step}" for step in steps)], check=True)
        command = [ROWDIFF, "compare", uri, uri, "--source-option=dbtable=a", "--target-option=dbtable=b", "--json"]
        rounds = []
        for _run in range(runs):
            watch.run("whole", command)
            answer = watch.run("recheck", [*command, "--recheck=0"])
            check("recheck", answer["datasets"][0], {"changed_count": 10_000})
            rounds.append(answer["stats"]["phases"]["recheck"])
    own, whole = median(rounds), median(watch.seconds["whole"])
    print(f"| PostgreSQL, 10,000 keys again, against 1M rows | {own:.2f} s | {whole:.2f} s | {own / whole:.2f} |")


def mysql(folder: Path, _: Json, runs: int, watch: Stopwatch) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        place, port = ["--no-defaults", f"--datadir={scratch}/data", "--user=root"], free_port()
        subprocess.run(["mariadb-install-db", *place], check=True, capture_output=True)
        reach = [f"--socket={scratch}/socket", f"--port={port}", "--bind-address=127.0.0.1", "--skip-grant-tables"]
        client = ["mariadb", "--no-defaults", "--host=127.0.0.1", f"--port={port}", "--local-infile", "test"]
        command = ["/usr/sbin/mariadbd", *place, *reach, "--innodb-buffer-pool-size=1G"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while subprocess.run([*client, "-e", LINEITEM.replace("UNLOGGED", "")], capture_output=True).returncode:
                    assert server.poll() is None
                    time.sleep(0.2)
                rows = first_rows(folder, scratch)
                fields = "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' IGNORE 1 LINES"
                subprocess.run(
                    [*client, "-e", f"LOAD DATA LOCAL INFILE '{rows}' INTO TABLE lineitem {fields}"], check=True
                )
                dump = f"{shlex.join(client)} --quick -e 'SELECT * FROM lineitem' > {watch.scratch}/dump && echo {{}}"
                uri = f"mysql://root@127.0.0.1:{port}/test"
                compare = [ROWDIFF, "compare", uri, rows, "-k", DATASETS["sf1"].keys]
                read = [ROWDIFF, "fingerprint", uri, "--option=dbtable=lineitem", "--json"]
                for _run in range(runs):
                    watch.run("client", ["sh", "-c", dump])
                    check("the fingerprint", watch.run("rowdiff, read", read), {"rows": 1_000_000})
                    answer = watch.run("rowdiff", [*compare, "--source-option=dbtable=lineitem", "--json"])
                    check("rowdiff", answer["datasets"][0], {"matched_count": 1_000_000})
            finally:
                server.terminate()
    row("MariaDB, a fingerprint of 1M rows, against printing them with its client", "rowdiff, read", "client", watch)
    row("MariaDB, those rows compared with a CSV file, against the same", "rowdiff", "client", watch)


def row(title: str, runner: str, baseline: str, watch: Stopwatch) -> None:
    seconds = median(watch.seconds[baseline])
    print(f"| {title} | {watch.figures(runner)} | {seconds:.2f} s | {median(watch.seconds[runner]) / seconds:.2f} |")


def main() -> None:
    races = {"s3": s3, "postgres": postgres, "recheck": recheck, "mysql": mysql}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help=f"any of {', '.join(races)}; all by default")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--data", type=Path, default=PROJECT / "target/bench-data")
    arguments = parser.parse_args()
    truth = json.loads((make("sf1", arguments.data) / "truth.json").read_text())
    print("| source | rowdiff | baseline | ratio |\n|---|---|---|---|")
    for name in arguments.sources or races:
        with tempfile.TemporaryDirectory(dir=arguments.data) as scratch:
            races[name](arguments.data / "sf1", truth, arguments.runs, Stopwatch(Path(scratch)))


if __name__ == "__main__":
    main()
