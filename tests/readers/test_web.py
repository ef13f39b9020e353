"""Files on a web server that knows no ranges, and the secrets of their URLs."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import modelgate
from modelgate.errors import BadData
from modelgate.readers.part import reading
from modelgate.report.files import FORMATS
from tests.readers.tables import CSV, ROWS, error, rows
from tests.readers.test_stores import FRAME, parquet

SIGNED = "?X-Amz-Credential=AKIDEXAMPLE%2F2027&X-Amz-Signature=0123456789abcdef"


class Handler(BaseHTTPRequestHandler):
    """The first folder of the path says how to answer."""

    def do_GET(self):
        how = self.path.partition("?")[0].split("/")[1]
        body = parquet(FRAME) if ".parquet" in self.path else CSV.encode()
        if how == "login" and self.headers["Authorization"] != "Basic Z2F0ZTpodW50QGVyMg==":
            how = "401"
        if how.isdigit():
            self.send_error(int(how), explain=self.path)
            return
        self.send_response(200)
        if how in ("sized", "short"):
            self.send_header("Content-Length", str(len(body) + 10 * (how == "short")))
        if how in ("chunked", "unfinished"):
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%b\r\n" % (len(body), body) + b"0\r\n\r\n" * (how == "chunked")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("file", ["p.csv", "p.parquet", "süd 1.csv?v=1"])
@pytest.mark.parametrize("how", ["sized", "chunked", "bare"])
def test_a_plain_server(site, how, file):
    assert rows(f"{site}/{how}/{file}") == ROWS


@pytest.mark.parametrize(
    ("how", "said"),
    [("short", "cut short"), ("unfinished", "cannot be downloaded"), ("404", "404"), ("206", "206")],
)
def test_only_a_whole_file_is_read(site, how, said):
    assert said in error(f"{site}/{how}/p.csv").problem


def test_a_login(site):
    assert rows(site.replace("//", "//gate:hunt%40er2@") + "/login/p.csv") == ROWS
    found = error(site.replace("//", "//gate:hunter3@") + "/login/p.csv")
    assert "denied access (401 Unauthorized)" in found.problem
    assert "hunter3" not in repr(found)


@pytest.mark.parametrize("file", ["p.csv", "p.parquet", "p.arrow"])
def test_a_403_is_named_and_shows_no_signature(site, file):
    report = modelgate.check(f"{site}/403/{file}{SIGNED}", ["auc >= 0.5"])
    assert report.data_errors[0].problem == "cannot be read: the server denied access (403 Forbidden)"
    for text in map(report.render, FORMATS):
        assert "0123456789abcdef" not in text
        assert "AKIDEXAMPLE" not in text


@pytest.mark.parametrize("path", ["p.parquet", "*.parquet", "p.csv"])
def test_a_403_from_a_bucket(site, monkeypatch, path):
    settings = {"ENDPOINT_URL": site, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy-secret"}
    settings |= {"REGION": "us-east-1", "ALLOW_HTTP": "true", "EC2_METADATA_DISABLED": "true"}
    for variable, value in settings.items():
        monkeypatch.setenv(f"AWS_{variable}", value)
    assert "denied access (403 Forbidden)" in error(f"s3://403/{path}").problem


def test_a_secret_is_removed_from_a_message_of_any_shape(site):
    rows(f"{site}/sized/p.csv{SIGNED}")
    with pytest.raises(BadData) as raised, reading("p.csv"):
        raise OSError("<Key>AKIDEXAMPLE/2027</Key> AKIDEXAMPLE%252F2027 signed 0123456789abcdef")
    assert raised.value.errors[0].problem == "cannot be read: <Key>***</Key> *** signed ***"
