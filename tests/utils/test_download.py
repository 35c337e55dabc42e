"""Downloading, extracting and revalidating cached files."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from axolotl_ppcl import PPCLError, read_examples
from axolotl_ppcl.utils.command_scope import reuse_downloads
from axolotl_ppcl.utils.download import fetch_url
from tests.support.cli import run_cli


def fetch_text(url):
    return fetch_url(url, "Pass a local path.", revalidate=True).read_text()


@pytest.fixture
def server(cache_directory):
    """A server of `content`, with an ETag if `has_etag`, which records each status. Other paths redirect to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.authorizations.append(self.headers["Authorization"])
            if self.path != "/rows.csv":
                self.send_response(302)
                self.send_header("Location", "/rows.csv")
                self.send_header("ETag", '"redirect"')
                self.end_headers()
                return
            etag = f'"{hashlib.sha256(httpd.content).hexdigest()}"'
            status = httpd.error_status or (304 if self.headers["If-None-Match"] == etag else 200)
            httpd.statuses.append(status)
            self.send_response(status)
            if httpd.has_etag:
                self.send_header("ETag", etag)
            if httpd.content_length:
                self.send_header("Content-Length", httpd.content_length)
            self.end_headers()
            self.wfile.write(httpd.content if status == 200 else b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.content, httpd.has_etag, httpd.error_status, httpd.statuses = b"old", True, None, []
        httpd.content_length, httpd.authorizations = None, []
        httpd.url = f"http://127.0.0.1:{httpd.server_port}/rows.csv"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.mark.parametrize(("has_etag", "expected_statuses"), [(True, [200, 304, 200]), (False, [200, 200, 200])])
def test_changed_content_is_downloaded_again(server, has_etag, expected_statuses):
    server.has_etag = has_etag
    inode = fetch_url(server.url, "", revalidate=True).stat().st_ino
    assert fetch_url(server.url, "", revalidate=True).stat().st_ino == inode
    server.content = b"new"
    assert (fetch_text(server.url), server.statuses) == ("new", expected_statuses)


def test_last_modified_detects_quick_edit_and_older_file(file_server):
    directory, address = file_server
    for text, mtime in [("aaa", None), ("bbb", None), ("ccc", 2e8), ("ddd", 1e8)]:
        (directory / "rows.csv").write_text(text)
        os.utime(directory / "rows.csv", mtime and (mtime, mtime))
        assert fetch_text(f"{address}/rows.csv") == text
    # With the same date and length, the body is not read.
    (directory / "rows.csv").write_text("eee")
    os.utime(directory / "rows.csv", (1e8, 1e8))
    assert fetch_text(f"{address}/rows.csv") == "ddd"


def test_changed_archive_drops_old_members(file_server, tmp_path):
    directory, address = file_server
    for name in ("first.csv", "second.csv"):
        (tmp_path / name / "data").mkdir(parents=True)
        (tmp_path / name / "data" / name).touch()
        shutil.make_archive(directory / "set", "zip", tmp_path / name)
        members = fetch_url(f"{address}/set.zip#data", "", revalidate=True).iterdir()
        assert [member.name for member in members] == [name]


def test_command_and_subprocesses_revalidate_once(server):
    fetch_text(server.url)
    with reuse_downloads():
        assert fetch_text(server.url) == "old"
        server.content = b"new"
        with reuse_downloads():
            assert fetch_text(server.url) == "old"
        code = f"from axolotl_ppcl.utils.download import fetch_url as f; print(f({server.url!r}, '', True).read_text())"
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "old\n"
    assert server.statuses == [200, 304]
    assert fetch_text(server.url) == "new"


@pytest.mark.parametrize("status", [404, 503])
def test_unconfirmed_copy_is_used_only_without_revalidate(server, status):
    path = fetch_url(server.url, "")
    server.error_status = status
    with pytest.raises(PPCLError, match=f"{status}.*Pass a local path.*may be stale, is at {path}"):
        fetch_text(server.url)
    assert (fetch_url(server.url, "").read_text(), server.statuses) == ("old", [200, status])


def test_copy_without_metadata_is_replaced(server, cache_directory):
    fetch_text(server.url)
    next(cache_directory.glob("download-*.json")).unlink()
    server.content = b"new"
    assert fetch_text(server.url) == "new"


def test_data_url_is_requested_once_per_command(server, tmp_path):
    server.content = b"text,intent\nold,greet\n"
    assert read_examples(server.url)[0].text == "old"
    server.content, server.statuses = b"text,intent\nnew,greet\n", []
    run_cli("convert", server.url, "--out", tmp_path / "rows.jsonl")
    assert (read_examples(tmp_path / "rows.jsonl")[0].text, server.statuses) == ("new", [200])


def test_redirect_target_is_revalidated(server):
    url = server.url.replace("rows.csv", "latest.csv")
    assert fetch_text(url) == fetch_text(url) == "old"
    server.content = b"new"
    assert (fetch_text(url), server.statuses) == ("new", [200, 304, 200])


def test_truncated_download_keeps_cached_copy(server):
    path = fetch_url(server.url, "")
    server.content, server.content_length = b"new", 100
    with pytest.raises(PPCLError, match="the download failed"):
        fetch_text(server.url)
    assert path.read_text() == "old"


def test_member_outside_extraction_directory_is_rejected(file_server, cache_directory):
    directory, address = file_server
    with tarfile.open(directory / "set.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../../outside.csv"))
    with pytest.raises(PPCLError, match="the download failed"):
        fetch_url(f"{address}/set.tar.gz#outside.csv", "")
    assert not list(cache_directory.rglob("outside.csv"))


@pytest.mark.parametrize(("user_info", "expected_header"), [("", None), ("a:b@", "Basic YTpi")])
def test_only_credentials_in_url_are_sent(server, tmp_path, monkeypatch, user_info, expected_header):
    (tmp_path / "netrc").write_text("default login user password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert fetch_text(server.url.replace("//", f"//{user_info}").replace("rows.csv", "redirect.csv")) == "old"
    assert server.authorizations == [expected_header] * 2
