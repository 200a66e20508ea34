"""moto's S3 server, behind a proxy that counts, delays and breaks requests. Both are on 127.0.0.1."""

import gzip
import http.client
import json
import os
import random
import re
import signal
import subprocess
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import deltalake
import pyarrow as pa
import pytest
from command import COMMAND, compare, free_port, parquet, refused, run, same, tally
from moto.server import ThreadedMotoServer

ROWS = 40_000


class Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        lake = self.server
        lake.requests.append(self)
        fault = lake.fault(self)
        if isinstance(fault, int):
            status, headers, body = fault, [], f"{self.path} <Error><Code>Nope</Code>{self.headers}".encode()
        elif isinstance(fault, bytes):
            status, headers, body = 200, [], fault
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", lake.upstream)
            upstream.request(self.command, self.path, headers=dict(self.headers))
            answer = upstream.getresponse()
            status, headers, body = answer.status, answer.getheaders(), answer.read()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **dict(headers), "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        body = body[: len(body) // 2] if fault == "cut" else body
        lake.sent += len(body) if "Range" in self.headers else 0
        self.wfile.write(body)

    do_HEAD = do_GET

    @property
    def start(self):
        """Of the range that it asks for."""
        return int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0])


def serve(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False)
    server.request_queue_size, server.handle_error = 128, lambda *_: None
    server.server_bind(), server.server_activate()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    return server


@pytest.fixture
def lake(lab, monkeypatch):
    moto = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    moto.start()
    lake = serve(Proxy)
    lake.upstream, lake.requests, lake.sent, lake.fault = port, [], 0, lambda _: None
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy-secret", "SESSION_TOKEN": "dummy-token"}
    settings |= {"REGION": "us-east-1", "ALLOW_HTTP": "true", "ENDPOINT_URL": lake.url, "EC2_METADATA_DISABLED": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    lake.s3 = boto3.client("s3", region_name="us-east-1", endpoint_url=f"http://127.0.0.1:{port}")
    lake.s3.create_bucket(Bucket="lake")
    lake.put = lambda key, body, **more: lake.s3.put_object(Bucket="lake", Key=key, Body=body, **more)
    yield lake
    lake.shutdown()
    # The servers of one process share their buckets, so the next test needs this to have ended.
    reset = http.client.HTTPConnection("127.0.0.1", port)
    reset.request("POST", "/moto-api/reset")
    assert reset.getresponse().status == 200
    moto.stop()


def upload(lake, folder, prefix):
    for path in Path(folder).rglob("*"):
        if path.is_file():
            lake.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())


def big(changed=(), seed=0):
    """4 MB in 10 row groups, nearly all of it in `v`."""
    pick = random.Random(seed)
    values = [pick.randbytes(100) + b"!" * (row in changed) for row in range(ROWS)]
    return parquet({"id": range(ROWS), "n": [1] * ROWS, "v": values}, row_group_size=ROWS // 10)


def test_folders_and_globs_are_as_on_a_disk(lake):
    for key in ["t/", "t/day=9/", "t/_SUCCESS", "t/day=1_$folder$"]:
        lake.put(key, b"")
    for n in range(1030):
        lake.put(f"t/day={n % 7}/a+b %20{n}.csv", f"id\n{n}\n")
    lake.put("t2/other.csv", "id\n-1\n")
    whole = parquet({"id": range(1030), "day": [n % 7 for n in range(1030)]})
    assert same(whole, "s3a://lake/t/")["matched_count"] == 1030
    assert any("continuation-token" in request.path for request in lake.requests)
    expected = sum(n % 7 in (1, 2) and n >= 1000 for n in range(1030))
    assert tally(compare(whole, "s3://lake/t/day=[12]/*%201???.csv")) == (expected, 0, 1030 - expected, 0)
    refused(f"compare {whole} s3://lake/nothing", "s3://lake/nothing", "no object")
    lake.fault = lambda request: 403 if "continuation-token" in request.path else None
    assert "dummy-" not in refused(f"compare {whole} s3://lake/t", "403").stderr
    lake.fault = lambda request: "cut" if "continuation-token" in request.path else None
    refused(f"compare {whole} 's3://lake/t/*/*.csv'", "cannot read it")


@pytest.mark.parametrize(
    "page",
    [
        b"<Error><Code>InternalError</Code></Error>",
        b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
    ],
)
def test_a_listing_that_is_cut_off_is_an_error(lake, page):
    lake.put("t/a.csv", b"id\n1\n")
    lake.fault = lambda request: page if "delimiter" in request.path else None
    refused("compare s3://lake/t/a.csv s3://lake/t", "list of objects is cut off")


def test_no_other_key_or_bucket_is_read_than_the_urls(lake, monkeypatch):
    lake.put("d/t.csv", b"id\n1\n")
    refused("compare s3://lake/d/t.csv s3://lake/d//t.csv", "a key with //")
    monkeypatch.setenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true")
    refused("compare s3://lake/d/t.csv s3://other/d/t.csv", "name of this bucket")


def test_every_format_and_every_command(lake):
    upload(lake, "fixtures/spark-written/parquet_partitioned", "set/spark")
    upload(lake, "fixtures/delta/deletion-vector", "set/with vector")
    lake.put("set/orders.avro", Path("fixtures/orders.avro").read_bytes())
    lake.put("set/text.csv.gz", gzip.compress(Path("fixtures/orders.csv").read_bytes()))
    lake.put("book.xlsx", Path("fixtures/workbooks/ledger.xlsx").read_bytes())
    Path("set").mkdir()
    local = {"spark": "spark-written/parquet", "with vector": "delta/deletion-vector", "orders": "orders.parquet"}
    for name, path in {**local, "text": "orders.csv"}.items():
        Path("set", name).symlink_to(Path("fixtures", path).absolute())
    done = run("compare s3://lake/set set --tables -k id --json --checksums --suggest job.json")
    assert (done.returncode, len(json.loads(done.stdout)["datasets"])) == (0, 4), done.stderr
    assert run("run job.json").returncode == 0
    assert run("compare s3://lake/book.xlsx fixtures/workbooks/ledger.ods --tables -k Ledger:id").returncode == 0
    assert json.loads(run("capture store s3://lake/set/orders.avro -k id --json").stdout)["inserted"] == 1000


def test_only_the_bytes_that_are_needed_are_downloaded_and_only_once(lake):
    remote, local = big(), big(changed=range(0, ROWS, 1000))
    size = remote.stat().st_size
    lake.put("t.parquet", remote.read_bytes())
    for flags, counts, most in [
        ("", (ROWS - 40, 40, 0, 0), size + 1),
        ("--select n", (ROWS, 0, 0, 0), size * 0.45),
        ("--where 'id < 1000'", (999, 1, 0, 0), size * 0.2),
    ]:
        lake.sent = 0
        assert tally(compare("s3://lake/t.parquet", local, f"-k id {flags}")) == counts
        assert 0 < lake.sent <= most


def test_several_requests_are_made_at_once(lake):
    for n in range(8):
        lake.put(f"t/{n}.csv", f"id\n{n}\n")
    together = threading.Barrier(4, timeout=20)
    lake.fault = lambda request: "Range" in request.headers and [together.wait()] or None
    same("s3://lake/t", parquet({"id": range(8)}), "-k id --threads 1 --memory 512MB")
    assert not together.broken


@pytest.mark.parametrize("fault", [503, 500, "cut"])
def test_a_passing_fault_is_retried(lake, fault):
    table, faults = big(), [fault, None, fault, fault, None, None, fault]
    lake.put("t.parquet", table.read_bytes())
    lake.fault = lambda request: faults.pop() if faults and (fault != "cut" or "Range" in request.headers) else None
    assert same("s3://lake/t.parquet", table)["matched_count"] == ROWS
    assert len(faults) < 3


@pytest.mark.parametrize("fault", [503, "cut"])
def test_a_lasting_fault_is_an_error(lake, fault):
    text = "id\n" + "".join(f"{n}\n" for n in range(300_000))
    lake.put("t.csv", text)
    lake.fault = lambda request: fault if 0 < request.start < len(text) - (128 << 10) else None
    assert "damaged" not in refused("compare s3://lake/t.csv s3://lake/t.csv", "t.csv: cannot read it").stderr


@pytest.mark.parametrize("moment", [1, 2, 4])
def test_an_object_that_is_replaced_is_an_error(lake, moment):
    table, other = big(), big(seed=1).read_bytes()
    lake.put("t.parquet", table.read_bytes())
    lake.fault = lambda _: len(lake.requests) > moment and lake.put("t.parquet", other) and None or None
    refused(f"compare s3://lake/t.parquet {table} -k id", "changed while it was being read")


def test_a_server_that_never_answers_can_be_interrupted(lake):
    lake.fault = lambda _: time.sleep(60)
    process = subprocess.Popen([*COMMAND, "compare", "s3://lake/t", "s3://lake/t"], stderr=subprocess.PIPE, text=True)
    while not lake.requests:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=20)[1]


def test_a_filter_downloads_no_delta_file_that_the_log_rules_out(lake):
    for start in (0, 10, 20):
        deltalake.write_deltalake("t", pa.table({"id": range(start, start + 10)}), mode="append")
    deltalake.DeltaTable("t").create_checkpoint()
    upload(lake, "t", "t")
    assert same("s3://lake/t", parquet({"id": range(30)}), "-k id --where 'id >= 25'")["matched_count"] == 5
    assert len({request.path for request in lake.requests if "/part-" in request.path}) == 1


def test_missing_settings_are_named(lake, monkeypatch):
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    refused("compare s3://lake/t s3://lake/t", "AWS_ALLOW_HTTP")


def test_an_object_hides_no_folder_of_its_name(lake):
    lake.put("t", b"id\n1\n")
    lake.put("t/a.csv", b"id\n2\n3\n")
    refused("compare s3://lake/t s3://lake/t", "both have this name")
    assert same("s3://lake/t/", "s3://lake/t/a.csv")["matched_count"] == 2


def test_a_file_on_the_web(lake):
    table = big()
    lake.put("t.parquet", table.read_bytes())
    signed = lake.s3.generate_presigned_url("get_object", {"Bucket": "lake", "Key": "t.parquet"})
    signed = signed.replace(f"http://127.0.0.1:{lake.upstream}", lake.url)
    result = same(signed, table, "-k id --suggest job.json --html page.html")
    assert all("Signature=" in request.path for request in lake.requests) and result["dataset_name"] == "t"
    lake.fault = lambda _: 403
    outputs = [json.dumps(result), Path("job.json").read_text(), Path("page.html").read_text()]
    outputs.append(refused(f"compare '{signed}' {table} -v", "403").stderr)
    assert not any("Signature" in text or "dummy" in text for text in outputs)
    refused(f"compare {lake.url.replace('//', '//ann:p%40ss@')}/lake/t.parquet {table}", "403")
    assert lake.requests[-1].headers["Authorization"] == "Basic YW5uOnBAc3M="


def test_a_web_server_without_ranges(lab):
    table, server = big(), serve(partial(SimpleHTTPRequestHandler, directory=lab))
    assert same(f"{server.url}/{table}", table)["matched_count"] == ROWS
    refused(f"compare {server.url}/gone.csv {table}", "404")
    server.shutdown()


def test_an_empty_part_of_hive_is_no_folder(lake):
    lake.put("t/000000_0", b"id\n1\n")
    lake.put("t/000001_0", b"")
    assert same("s3://lake/t", parquet({"id": [1]}), "-k id --source-option format=csv")["matched_count"] == 1


def test_a_side_has_its_own_endpoint_and_profile(lake, monkeypatch):
    lake.put("t.csv", "id\n1\n", ContentDisposition="inline; name=ä")
    Path("keys").write_text(
        "[default]\nregion = x\n[other]\naws_access_key_id = OTHER\naws_secret_access_key = dummy\n"
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "keys")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    lake.requests.clear()
    flags = f"--target-option endpoint={lake.url} --target-option region=eu-west-3 --target-option profile="
    same(parquet({"id": [1]}), "s3://lake/t.csv", f"{flags}other")
    assert all(re.search("=OTHER/.*/eu-west-3/", request.headers["Authorization"]) for request in lake.requests)
    refused(f"compare fixtures/orders.csv s3://lake/t.csv {flags}default", "no keys for the profile 'default'")
