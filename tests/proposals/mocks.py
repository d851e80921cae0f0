"""GitHub and GitLab on loopback, with their documented replies. The Git side is a local repository, also on HTTP."""

import base64
import json
import re
import secrets
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from joserfc import jwt
from joserfc.errors import JoseError

from tests.support.environment import clean_environment
from tests.support.workloads import timestamp


class Mock:
    """`fault` takes a method and a path, and may give an answer in place of the usual one. A page has one item."""

    def __init__(self, repository):
        self.repository, self.token = repository, f"secret-{secrets.token_hex(8)}"
        self.pulls, self.seen, self.fault = [], [], lambda method, path: None
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                path, _, query = self.path.partition("?")
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                mock.seen.append((self.command, path))
                if path.startswith("/platform/"):
                    self.reply(*mock.answer_git(self.command, path, query, self.headers, sent))
                    return
                body = json.loads(sent or "{}")
                answer = mock.fault(self.command, path) or mock.log_in(path, self.headers["Authorization"], body)
                if not answer and self.headers["Authorization"] != f"Bearer {mock.token}":
                    answer = mock.expired
                status, payload, *headers = answer or mock.answer(self.command, path, dict(parse_qsl(query)), body)
                self.reply(status, json.dumps(payload).encode(), *headers)

            def reply(self, status, data, headers=None):
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **(headers or {})}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = do_PATCH = handle_any

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def log_in(self, path, authorization, body):
        return None

    def answer_git(self, method, path, query, headers, sent):
        if not path.startswith("/platform/deploy.git/"):
            return 301, b"", {"Location": f"{self.url}/platform/elsewhere.git/info/refs?{query}"}
        if headers["Authorization"] != f"Basic {base64.b64encode(f'{self.git_user}:{self.token}'.encode()).decode()}":
            return 401, b"", {"WWW-Authenticate": "Basic"}
        request = {
            "GIT_PROJECT_ROOT": str(self.repository.parent.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": self.git_user,
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        environment = clean_environment(self.repository) | request
        output = subprocess.run(["git", "http-backend"], input=sent, env=environment, capture_output=True).stdout
        head, _, data = output.partition(b"\r\n\r\n")
        return 200, data, dict(line.split(": ", 1) for line in head.decode().splitlines())

    @property
    def writes(self):
        return [request for request in self.seen if request[0] != "GET"]

    def add(self, branch, base="main", *, fork=False, **fields):
        pull = {"number": len(self.pulls) + 1, "branch": branch, "base": base, "fork": fork, "state": "open"}
        self.pulls.append(
            pull | {"created": timestamp(), "ended": None, "labels": [], "reviewers": [], "comments": []} | fields
        )
        return self.pulls[-1]

    def end(self, number, state):
        pull = self.pulls[number - 1]
        if state == "merged":
            # A fast-forward, after which the forge keeps the head under a ref of its own.
            pull["base_sha"] = self._git("rev-parse", f"refs/heads/{pull['base']}")
            for ref in (f"refs/heads/{pull['base']}", f"refs/pull/{number}/head"):
                self._git("update-ref", ref, self.head(pull))
        pull.update(sha=self.head(pull), state=state, ended=timestamp())

    def head(self, pull):
        return pull.get("sha") or self._git("rev-parse", "--verify", "--quiet", f"refs/heads/{pull['branch']}")

    def protect(self):
        hook = self.repository / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\necho '{self.protected}' >&2\nexit 1\n")
        hook.chmod(0o755)

    def _git(self, *arguments):
        command = ["git", "--git-dir", self.repository, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def _open(self, branch):
        return [pull for pull in self.pulls if pull["state"] == "open" and pull["branch"] == branch]

    def _listed(self, branch, state):
        return [pull for pull in self.pulls[::-1] if pull["branch"] == branch] if state == "all" else self._open(branch)

    def _page(self, pulls, query):
        page = int(query.get("page", 1))
        more = {"Link": f'<{self.url}/elsewhere?page={page + 1}>; rel="next"'} if pulls[page:] else {}
        return 200, [self.shown(pull) for pull in pulls[page - 1 : page]], more


class GitHub(Mock):
    name = "github"
    expired = 401, {"message": "Bad credentials", "documentation_url": "https://docs.github.com/rest", "status": "401"}
    protected = "error: GH006: Protected branch update failed"
    git_user = "x-access-token"
    app_key = None  # that of the app 12345
    app_permissions = (("contents", "write"), ("metadata", "read"), ("pull_requests", "write"))

    def log_in(self, path, authorization, body):
        """Each new token ends the one before it."""
        if not path.endswith(("/installation", "/access_tokens")):
            return None
        try:
            claims = jwt.decode(authorization.removeprefix("Bearer "), self.app_key, ["RS256"]).claims
        except JoseError:
            return 401, {"message": "A JSON web token could not be decoded"}
        if str(claims["iss"]) != "12345" or not claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600:
            return 401, {"message": "The claims are not valid"}
        if path == "/repos/platform/deploy/installation":
            return 200, {"id": 77, "app_id": 12345}
        if path != "/app/installations/77/access_tokens" or body != {"repositories": ["deploy"]}:
            return 404, {"message": "Not Found"}
        self.token = f"ghs_{secrets.token_hex(18)}"
        return 201, {"token": self.token, "permissions": dict(self.app_permissions)}

    def limited(self, seconds):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + seconds}
        return 403, {"message": "API rate limit exceeded for user ID 1."}, headers

    def shown(self, pull):
        return {
            "number": pull["number"],
            "html_url": f"https://github.example.com/platform/deploy/pull/{pull['number']}",
            "state": "open" if pull["state"] == "open" else "closed",
            "created_at": pull["created"],
            "closed_at": pull["ended"],
            "merged_at": pull["ended"] if pull["state"] == "merged" else None,
            "head": {"ref": pull["branch"], "sha": self.head(pull), "repo": {"id": 2 if pull["fork"] else 1}},
            "base": {"ref": pull["base"], "sha": pull.get("base_sha", "0" * 40), "repo": {"id": 1}},
            "merge_commit_sha": self.head(pull) if pull["state"] == "merged" else "f" * 40,
        }

    def answer(self, method, path, query, body):
        route = method, re.sub(r"\d+", "N", path.removeprefix("/repos/platform/deploy"))
        pull = self.pulls[int(number[0]) - 1] if (number := re.search(r"\d+", path)) else None
        if len(body.get("body", "")) > 65_536:
            return 422, {"message": "Validation Failed", "errors": [{"message": "body is too long"}]}
        match route:
            case "GET", "":
                return 200, {"id": 1, "archived": False, "permissions": {"admin": False, "push": True, "pull": True}}
            case "GET", "/pulls":
                return self._page(self._listed(query["head"].removeprefix("platform:"), query["state"]), query)
            case "POST", "/pulls" if any(not one["fork"] for one in self._open(body["head"])):
                error = {"resource": "PullRequest", "code": "custom", "message": "A pull request already exists."}
                return 422, {"message": "Validation Failed", "errors": [error]}
            case "POST", "/pulls":
                texts = {"title": body["title"], "description": body["body"], "draft": body["draft"]}
                return 201, self.shown(self.add(body["head"], body["base"], **texts))
            case "PATCH", "/pulls/N":
                pull["description"] = body.get("body", pull.get("description"))
                if body.get("state") == "closed":
                    self.end(pull["number"], "closed")
            case "POST", "/issues/N/comments":
                pull["comments"].append(body["body"])
                return 201, {"id": 1, "body": body["body"]}
            case "POST", "/issues/N/labels":
                pull["labels"] += body["labels"]
                return 200, [{"name": name} for name in pull["labels"]]
            case "POST", "/pulls/N/requested_reviewers" if "stranger" in body["reviewers"]:
                return 422, {"message": "Reviews may only be requested from collaborators."}
            case "POST", "/pulls/N/requested_reviewers":
                pull["reviewers"] = body["reviewers"]
            case _ if route != ("GET", "/pulls/N"):
                return 404, {"message": "Not Found"}
        return 200, self.shown(pull)


class GitLab(Mock):
    name = "gitlab"
    expired = 401, {"error": "invalid_token", "error_description": "Token is expired."}
    protected = "GitLab: You are not allowed to push code to protected branches on this project."
    git_user = "oauth2"

    def limited(self, seconds):
        return 429, "Retry later", {"Retry-After": seconds, "RateLimit-Remaining": 0}

    def shown(self, pull):
        return {
            "id": 1000 + pull["number"],
            "iid": pull["number"],
            "web_url": f"https://gitlab.example.com/platform/deploy/-/merge_requests/{pull['number']}",
            "state": pull["state"].replace("open", "opened"),
            "closed_at": pull["ended"] if pull["state"] == "closed" else None,
            "merged_at": pull["ended"] if pull["state"] == "merged" else None,
            "source_branch": pull["branch"],
            "target_branch": pull["base"],
            "source_project_id": 2 if pull["fork"] else 1,
            "target_project_id": 1,
            "sha": self.head(pull),
            "merge_commit_sha": None,
            "squash_commit_sha": None,
            "diff_refs": {"base_sha": pull.get("base_sha"), "head_sha": self.head(pull)},
        }

    def answer(self, method, path, query, body):
        if path == "/users":
            return 200, [{"id": 7, "username": "reviewer"}] if query["username"] == "reviewer" else []
        rest = re.sub(r"^/projects/[^/]*platform%2Fdeploy", "", path)
        pull = self.pulls[int(number[0]) - 1] if (number := re.search(r"(?<=/merge_requests/)\d+", rest)) else None
        match method, re.sub(r"\d+", "N", rest):
            case "GET", "":
                return 200, {"id": 1, "permissions": {"project_access": {"access_level": 30}, "group_access": None}}
            case "GET", "/merge_requests":
                return self._page(self._listed(query["source_branch"], query["state"]), query)
            case "POST", "/merge_requests" if any(not one["fork"] for one in self._open(body["source_branch"])):
                return 409, {"message": ["Another open merge request already exists for this source branch: !1"]}
            case "POST", "/merge_requests":
                title = body["title"].removeprefix("Draft: ")
                texts = {"title": title, "description": body["description"], "draft": title != body["title"]}
                return 201, self.shown(self.add(body["source_branch"], body["target_branch"], **texts))
            case "PUT", "/merge_requests/N":
                pull["description"] = body.get("description", pull.get("description"))
                pull["labels"] += body["add_labels"].split(",") if "add_labels" in body else []
                pull["reviewers"] += [{7: "reviewer"}[user] for user in body.get("reviewer_ids", ())]
                if body.get("state_event") == "close":
                    self.end(pull["number"], "closed")
                return 200, self.shown(pull)
            case "POST", "/merge_requests/N/notes":
                pull["comments"].append(body["body"])
                return 201, {"id": 1, "body": body["body"]}
            case "GET", "/merge_requests/N":
                return 200, self.shown(pull)
        return 404, {"message": "404 Not Found"}
