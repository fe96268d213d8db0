import socket
from base64 import b64encode

import pytest

from models.errors import ModstreamError
from stream.settings import load_settings
from stream.web.guard import refuse_exposure
from tests.tools import fails
from tests.web.server import ANALYZE, TOKEN
from tests.worker.rig import PATIENCE, until

MODERATE = "/v1/moderate"
POST = {"text": "hello"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "example.com", "localhost.example.com"])
def test_an_address_beyond_loopback_needs_a_token(host):
    with pytest.raises(ModstreamError, match="MODSTREAM_HTTP_TOKEN"):
        refuse_exposure(load_settings(http_host=host))
    refuse_exposure(load_settings(http_host=host, http_token=TOKEN))


def test_serve_says_so_in_one_line():
    assert "MODSTREAM_HTTP_TOKEN" in fails("serve", "--http-host", "0.0.0.0", "--http-port", 0)


def test_a_token_comes_from_a_file_and_a_short_one_is_refused_unseen(tmp_path):
    file = tmp_path / "token"
    file.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    assert load_settings(http_token_file=file).http_token.get_secret_value() == TOKEN
    for short in ("", "hunter2"):
        file.write_text(short)
        with pytest.raises(ModstreamError, match="16 characters") as caught:
            load_settings(http_token_file=file)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("token", "status"), [(TOKEN, 200), (TOKEN[:-1], 401), (TOKEN + "x", 401), ("", 401)]
)
def test_the_token_is_checked_wherever_it_is_sent(connected, token, status):
    ways = [
        (MODERATE, {"Authorization": f"Bearer {token}"}),
        (MODERATE, {"Authorization": f"Basic {b64encode(f'anyone:{token}'.encode()).decode()}"}),
        (MODERATE, {"X-Goog-Api-Key": token}),
        (f"{MODERATE}?key={token}", {}),
    ]
    assert [connected.ask(path, POST, headers, anonymous=True).status for path, headers in ways] == [
        status
    ] * 4


@pytest.mark.parametrize("login", ["Basic", "Basic a", "Basic \xff", "Bearer \xff\xfe", TOKEN])
def test_a_malformed_login_is_refused(connected, login):
    answer = connected.ask(MODERATE, POST, {"Authorization": login})
    assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, 'Bearer realm="modstream"')


def test_only_probes_and_descriptions_need_no_token(connected):
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json", "/$discovery/rest?version=v1alpha1"):
        assert connected.get(path)[0] == 200
    for path in (MODERATE, "/v1/feedback", ANALYZE, "/healthz/../v1/moderate"):
        assert connected.ask(path, POST, anonymous=True).status == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8080", "Origin": "http://localhost:8080"}, 200),
        ({"Host": "[::1]:8080", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8080", "Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        # A site that has pointed its own name at this machine.
        (
            {
                "Host": "example.com:8080",
                "Origin": "http://example.com:8080",
                "Sec-Fetch-Site": "same-origin",
            },
            403,
        ),
        ({"Host": "127.0.0.1.example.com"}, 403),
    ],
)
def test_another_sites_page_is_refused(server, headers, status):
    assert server.ask(MODERATE, POST, headers).status == status


def test_with_a_token_any_host_name_is_served_but_no_other_site(connected):
    assert connected.ask(MODERATE, POST, {"Host": "moderation.example.com"}).status == 200
    assert connected.ask(MODERATE, POST, {"Sec-Fetch-Site": "cross-site"}).status == 403


def test_a_key_in_the_url_is_never_logged_even_from_a_broken_request(connected):
    before = len(connected.lines())
    assert connected.ask(f"{ANALYZE}?key={TOKEN}", b"{", anonymous=True).status == 400
    for broken in (f"?key={TOKEN} HTTP/9", f"?key={TOKEN}&{'a' * 9000} HTTP/1.1", f"?key={TOKEN}\0 HTTP/1.1"):
        with socket.create_connection(("127.0.0.1", connected.port), PATIENCE) as client:
            client.sendall(f"POST {ANALYZE}{broken}\r\nHost: localhost\r\n\r\n".encode())
            assert b" 400 " in client.recv(100)
    until(lambda: len(connected.lines()) > before, "the broken request is logged")
    assert TOKEN not in connected.log.read_text() + connected.get("/metrics")[1]
