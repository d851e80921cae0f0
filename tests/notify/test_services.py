"""What each chat service receives. Those with a fixed host are pointed at the inbox."""

import json
import re
import socket
import unicodedata
from urllib.parse import parse_qs, urlsplit

import pytest
from requests import Session

from collectors.notify import services
from collectors.notify.messages import Message, Section
from collectors.options import Address
from dashboard.config.notify import read_addresses
from tests.notify.inbox import SECRET

LINK = "https://sizing.example.com/clusters/test/"
SERVICES = {
    "slack": "slack://T1/B2/c3",
    "slack-blocks": "slack://T1/B2/c3?blocks=yes",
    "slack-markdown": "slack://T1/B2/c3?format=markdown",
    "discord": f"discord://{'1' * 24}/{'t' * 64}",
    "discord-embed": f"discord://{'1' * 24}/{'t' * 64}?format=markdown",
    "teams": "workflows://127.0.0.1/flow/signature",
    "mattermost": "mmost://127.0.0.1/token",
    "rocket-chat": "rocket://web/token@127.0.0.1",
    "google-chat": "gchat://space/key/token",
    "telegram": "tgram://123456789:token/42",
    "zulip": f"zulip://bot@organisation/{'t' * 32}",
    "webex": f"wxteams://{'t' * 80}",
    "matrix": f"matrix://user:{'t' * 64}@127.0.0.1?mode=hookshot",
}
MARKUP = (
    "@everyone @here @room @**all** <!channel> <!subteam^S1> <@U1> <@&1> <at>bob</at> <users/all> &#64;all "
    "&lt;!here&gt; "
    "\N{FULLWIDTH COMMERCIAL AT}all [click](http://a.example) <http://a.example|click> <a href=x>\n# big `code` \\n"
)


def send(url, message):
    services.send(Address(url, (), 1, "key"), message, set())


@pytest.fixture
def received(inbox, monkeypatch):
    """Sends a message, and gives the request's JSON as text."""
    request = Session.request
    monkeypatch.setattr(
        Session, "request", lambda self, method, url, **rest: request(self, method, f"http://{inbox.host}/", **rest)
    )

    def through(service, message):
        send(SERVICES[service], message)
        [(_, payload)] = inbox.kept
        return json.dumps(payload, ensure_ascii=False)

    return through


@pytest.mark.parametrize("service", SERVICES)
def test_markup_in_a_name_mentions_nobody_and_links_nowhere(received, service):
    text = received(service, Message(f"Of {MARKUP}", (Section(f"Team {MARKUP}", (MARKUP,)),), LINK))

    text = unicodedata.normalize("NFKC", text)
    assert "(at)everyone" in text.replace("\\", "")
    assert LINK in text
    assert not re.search(r"@|<[!#]|<at>|<users|<a href=x|&#64;|&lt;|://a\.example|click\]|mention|`|\\n# big", text)


@pytest.mark.parametrize(("service", "limit"), [("discord", 2000), ("rocket-chat", 1000), ("mattermost", 4000)])
def test_long_message_is_one_post_that_keeps_its_link(received, service, limit):
    items = tuple(f"The pod web-{number} was evicted." for number in range(300))
    payload = json.loads(received(service, Message("Title", (Section("First.", items), Section("Last.")), LINK)))

    text = payload.get("content") or payload["text"]
    assert len(text) <= limit
    assert re.search(rf"web-0 .* and \d+ more\s+Last\..*{LINK}", text, re.DOTALL)


@pytest.mark.parametrize(
    "path",
    [
        "powerautomate/automations/direct/workflows/0a1b2c/triggers/manual/paths/invoke",
        "powerautomate/automations/direct/workflows/0a1b2c/triggers/manual/paths/invoke/",
        "powerautomate/automations/direct/cu/08/workflows/0a1b2c/triggers/manual/paths/invoke",
    ],
)
@pytest.mark.parametrize("team", ["", "shop="])
def test_pasted_teams_address_gets_a_card_at_that_very_address(inbox, monkeypatch, path, team):
    host = "default0a1b.73.environment.api.powerplatform.com:443"
    pasted = f"https://{host}/{path}?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=Ab_1-c"
    asked, request = [], Session.request

    def to_the_inbox(session, method, url, **rest):
        asked.append(urlsplit(url))
        return request(session, method, f"http://{inbox.host}{asked[-1].path}", **rest)

    monkeypatch.setattr(Session, "request", to_the_inbox)
    inbox.answer = lambda path, payload: 202
    [address] = read_addresses(None, None, [team + pasted])
    services.send(address, Message("Title", (Section("Text."),)), set())

    [(sent_to, payload)] = inbox.seen
    assert (asked[0].scheme, asked[0].netloc, asked[0].path) == ("https", host, f"/{path.rstrip('/')}")
    assert parse_qs(urlsplit(sent_to).query) == parse_qs(urlsplit(pasted).query)
    assert payload["attachments"][0]["contentType"] == "application/vnd.microsoft.card.adaptive"


def test_redirect_is_not_followed(inbox):
    inbox.answer = lambda path, payload: 307
    with pytest.raises(services.NotSent, match="HTTP status 307"):
        send(inbox.url(), Message("Title", (Section("Text."),)))
    assert len(inbox.seen) == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("json://{closed}/{secret}", "it refused the connection"),
        ("jsons://{open}/{secret}", "a TLS connection could not be made"),
        ("mailto://{closed}?user=me&pass={secret}&from=a@example.com&smtp=127.0.0.1", "it refused the connection"),
    ],
)
def test_failure_names_its_cause_in_words_of_our_own(inbox, url, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = url.format(closed=f"127.0.0.1:{closed.getsockname()[1]}", open=inbox.host, secret=SECRET)
        with pytest.raises(services.NotSent, match=f"^{cause}$"):
            send(url, Message("Title", (Section("Text."),)))
