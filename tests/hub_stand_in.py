"""As much of the Hub's interface as pushing and fetching datasets and models need, for one repository, on loopback."""

import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

REPO = "me/sets"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.blobs, self.commits, self.refuse = None, {}, {}, 0, False
        self.requests = []
        self.conflicts = []  # for each coming commit, the status that refuses it, or None

    @property
    def sha(self):
        return f"{self.commits + 1:040x}"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        return data

    def entries(self, folder, recursive):
        found = {}
        for path, content in self.server.files.items():
            parts = path.removeprefix(folder).split("/")
            if path.startswith(folder) and len(parts) > 1:
                found[folder + parts[0]] = {"type": "directory", "path": folder + parts[0], "oid": "0"}
            if path.startswith(folder) and (recursive or len(parts) == 1):
                found[path] = {"type": "file", "path": path, "oid": "0", "size": len(content)}
        return list(found.values())

    def do_GET(self):
        hub, url = self.server, urlparse(self.path)
        path = unquote(url.path)
        hub.requests.append(path)
        if hub.private is None or REPO not in path:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        if "/tree/" in path:
            folder = path.split("/tree/")[1].partition("/")[2]
            entries = self.entries(folder + "/" * bool(folder), "recursive=true" in url.query.lower())
            return self.reply(entries) if entries or not folder else self.reply({}, 404, X_Error_Code="EntryNotFound")
        if "/resolve/" in path:
            content = hub.files.get(path.split("/resolve/")[1].partition("/")[2])
            if content is None:
                return self.reply({}, 404, X_Error_Code="EntryNotFound")
            return self.reply(content, ETag=hashlib.sha1(content).hexdigest(), X_Repo_Commit=hub.sha)
        return self.reply({"id": REPO, "sha": hub.sha, "private": hub.private})

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self.body()
        self.reply({})

    def do_POST(self):
        hub, path, body = self.server, urlparse(self.path).path, self.body()
        if path == "/api/repos/create":
            exists = hub.private is not None
            hub.private = hub.private if exists else json.loads(body).get("visibility") == "private"
            kind = "datasets/" if json.loads(body).get("type") == "dataset" else ""
            return self.reply({"url": f"{hub.url}/{kind}{REPO}"}, 409 if exists else 200)
        if "/preupload/" in path:
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = {p: "lfs" if p.endswith((".parquet", ".safetensors")) else "regular" for p in paths}
            return self.reply(
                {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}
            )
        if path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            return self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{hub.url}/lfs/{o['oid']}"}}} for o in objects]}
            )
        if "/commit/" in path:
            if hub.conflicts and (status := hub.conflicts.pop(0)):
                return self.reply({"error": "another commit came first"}, status)
            return self.reply({"error": "no write access"}, 403) if hub.refuse else self.commit(body)
        return self.reply([] if "/paths-info/" in path else {})

    def commit(self, body):
        hub = self.server
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                hub.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                hub.files[value["path"]] = hub.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del hub.files[value["path"]]
        hub.commits += 1
        self.reply({"commitUrl": f"{hub.url}/datasets/{REPO}/commit/{hub.sha}", "commitOid": hub.sha})
