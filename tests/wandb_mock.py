"""A W&B server on loopback, with enough memory to resume runs. It keeps all that it receives.

It cannot show how anything is drawn, nor real rate limits. It assumes that the server keeps one
copy of a history line that is sent twice, lets a resumed run change its group, and lists a run and
its files within 30 s.
"""

import gzip
import json
import math
import re
import sys
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

ENTITY = "team"


@dataclass
class Run:
    about: dict = field(default_factory=dict)  # the variables of UpsertBucket
    lines: dict = field(default_factory=dict)  # history by line number: the first write stays
    lines_received: int = 0
    summary: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    complete: bool = False

    @property
    def config(self):
        return {key: item["value"] for key, item in json.loads(self.about["config"]).items()}

    @property
    def history(self):
        return [json.loads(self.lines[number]) for number in sorted(self.lines)]


class MockWandb(ThreadingHTTPServer):
    request_queue_size = 64  # many runs connect at once

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = defaultdict(Run)
        self.deleted = set()
        self.artifacts = defaultdict(dict)  # name -> path -> bytes
        self.views = {}
        self.received = []
        self.silent = False  # accepts connections and never answers
        self.refused = {}  # part of a path -> HTTP status
        self.stalled = None  # part of a path that is never answered
        self.limit(math.inf, 60)
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def limit(self, calls, seconds):
        """Answer 429 to further calls in each window. The first opens at the next call."""
        self._limit, self._calls, self._start = (calls, seconds), Counter(), None
        self.throttled = 0

    def throttles(self):
        calls, seconds = self._limit
        self._start = self._start or time.monotonic()
        window = (time.monotonic() - self._start) // seconds
        self._calls[window] += 1
        self.throttled += (is_over := self._calls[window] > calls)
        return is_over

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # clients get killed in mid-request
            super().handle_error(request, client_address)

    def graphql(self, operation, variables):
        project = {"id": "p", "name": variables.get("project"), "entity": {"name": ENTITY}}
        name = variables.get("name")
        match operation:
            case "Viewer" | "GetViewer" | "GetDefaultEntity":
                # An account that asks for code saving is the harder case.
                flags = json.dumps({"code_saving_enabled": True})
                return {"viewer": {"id": "u", "entity": ENTITY, "username": "user", "flags": flags}}
            case "RunResumeStatus":
                return {"model": {**project, "bucket": self._bucket(name)}}
            case "Runs":
                return {"project": self._listing(variables)}
            case "RunFiles":
                files = self.runs[name].files
                nodes = [{"name": f, "sizeBytes": len(files[f])} for f in list(files)]
                return {"project": {"run": {"fileCount": len(nodes), "files": _page(nodes)}}}
            case "UpsertBucket":
                name = name or variables["id"]
                run = self.runs[name]
                if summary := variables.get("summaryMetrics"):
                    run.summary = json.loads(summary)
                run.about |= {key: value for key, value in variables.items() if value is not None}
                project["name"] = run.about["project"]
                bucket = {"id": name, "name": name, "displayName": run.about.get("displayName")}
                return {"upsertBucket": {"bucket": {**bucket, "project": project}}}
            case "CreateRunFiles":
                base = f"{self.url}/file/{variables['run']}"
                files = [{"name": f, "uploadUrl": f"{base}/{quote(f)}"} for f in variables["files"]]
                return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
            case "ArtifactType":
                return {"project": None}
            case "CreateArtifact":
                name = variables["input"]["artifactCollectionName"]
                artifact = {"id": name, "state": "PENDING", "artifactSequence": {}}
                return {"createArtifact": {"artifact": artifact}}
            case "CreateArtifactManifest" | "UpdateArtifactManifest":
                file = {"id": "f", "uploadUrl": f"{self.url}/manifest", "uploadHeaders": []}
                manifest = {"artifactManifest": {"id": "m", "file": file}}
                return {operation[0].lower() + operation[1:]: manifest}
            case "CreateArtifactFiles":
                files = variables["input"]["artifactFiles"]
                edges = [{"node": self._artifact_file(file)} for file in files]
                return {"createArtifactFiles": {"files": {"edges": edges}}}
            case "CommitArtifact":
                return {"commitArtifact": {"artifact": {"id": variables["artifactID"]}}}
            case "ArtifactByID":
                return {"artifact": _committed(variables["id"])}
            case "View":
                view = self.views.get(variables["viewName"])
                return {"project": {"allViews": {"edges": [{"node": view}] if view else []}}}
            case "UpsertView2":
                self.views[name] = {**variables, "id": name}
                return {"upsertView": {"view": {"id": name, "name": name}}}
        return {}

    def _listing(self, variables):
        runs = {n: r for n, r in [*self.runs.items()] if r.about["project"] == variables["project"]}
        group = json.loads(variables["filters"])["group"]
        nodes = [
            self._bucket(name) | {"state": "finished" if run.complete else "running"}
            for name, run in runs.items()
            if run.about["groupName"] == group
        ]
        return {"runCount": len(nodes), "runs": _page(nodes)} if runs or self.deleted else None

    def _bucket(self, name):
        if name not in self.runs:
            return None
        run = self.runs[name]
        return {
            "id": name,
            "name": name,
            "displayName": run.about.get("displayName"),
            "group": run.about.get("groupName"),
            "tags": run.about.get("tags", []),
            "config": run.about.get("config", "{}"),
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.lines),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "logLineCount": 0,
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "wandbConfig": json.dumps({"t": {"1": 1}}),
        }

    def _artifact_file(self, file):
        url = f"{self.url}/artifact/{file['artifactID']}/{quote(file['name'])}"
        return {"uploadUrl": url, "uploadHeaders": [], "artifact": {"id": file["artifactID"]}}

    def stream(self, run, request):
        files = request.get("files", {})
        if chunk := files.get("wandb-history.jsonl"):
            run.lines_received += len(chunk["content"])
            run.lines = dict(enumerate(chunk["content"], chunk["offset"])) | run.lines
        if chunk := files.get("wandb-summary.json"):
            run.summary = json.loads(chunk["content"][-1])
        run.complete = request.get("complete", False)


def _committed(name):
    unset = ("description", "metadata", "historyStep", "commitHash", "updatedAt")
    zero = ("versionIndex", "ttlDurationSeconds", "size", "fileCount")
    return (dict.fromkeys(unset) | dict.fromkeys(zero, 0)) | {
        "id": name,
        "artifactSequence": {"name": name, "project": None},
        "artifactType": {"name": "model"},
        "ttlIsInherited": False,
        "tags": [],
        "state": "COMMITTED",
        "digest": "",
        "createdAt": "",
    }


def _page(nodes):
    return {"edges": [{"node": node} for node in nodes], "pageInfo": {"hasNextPage": False}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        server, path = self.server, unquote(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        server.received.append(path.encode() + b"\n" + body)
        if server.silent or (server.stalled and server.stalled in path):
            server.closing.wait()
            return
        refusals = [status for part, status in server.refused.items() if part in path]
        refusals += [429] * server.throttles()
        status, answer = (refusals[0], {}) if refusals else self._serve(path, body)
        reply = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_PUT = do_POST

    def _serve(self, path, body):
        server = self.server
        match path.split("/")[1:]:
            case ["graphql"]:
                request = json.loads(body)
                operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
                variables = request.get("variables") or {}
                if operation == "UpsertBucket" and variables.get("name") in server.deleted:
                    message = f"run {variables['name']} was previously created and deleted"
                    return 409, {"errors": [{"message": f"{message}; try a new run id"}]}
                return 200, {"data": server.graphql(operation, variables)}
            case ["files", _, _, run, "file_stream"]:
                server.stream(server.runs[run], json.loads(body))
            case ["file", run, *name]:
                server.runs[run].files["/".join(name)] = body
            case ["artifact", artifact, *name]:
                server.artifacts[artifact]["/".join(name)] = body
        return 200, {}
