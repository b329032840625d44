"""A loopback server that speaks as much of the Hugging Face Hub's API as publishing and downloading need."""

import base64
import hashlib
import json
from collections import Counter

from aiohttp import web

from loopback import Loopback

TOKEN = "hf_standin_token"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def object_id(path, content):
    return sha256(content) if is_large(path) else hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def is_large(path):
    return path.endswith(".parquet")


def refusal(status, code=""):
    return web.json_response({"error": code or "refused"}, status=status, headers={"X-Error-Code": code})


class StandInHub(Loopback):
    """Holds one dataset repository. `script(step)` runs before each request, and may answer in its place."""

    def __init__(self, name="lab/refresh"):
        super().__init__(web.Application(client_max_size=2**28, middlewares=[self._guard]))
        self.name, self.private, self.head = name, False, None
        self.commits, self.tags, self.objects = {}, {}, {}
        self.script = lambda step: None
        self.steps = Counter()
        self.uploads = Counter()
        api = f"/api/datasets/{name}"
        for method, path, handler in [
            ("POST", "/api/repos/create", self.create),
            ("POST", "/api/validate-yaml", self.validate),
            ("GET", api, self.info),
            ("GET", api + "/revision/{revision}", self.info),
            ("GET", api + "/refs", self.references),
            ("GET", api + "/tree/{revision}", self.tree),
            ("POST", api + "/preupload/main", self.preupload),
            ("POST", api + "/commit/main", self.commit),
            ("POST", api + "/tag/{revision}", self.tag),
            ("POST", f"/datasets/{name}.git/info/lfs/objects/batch", self.batch),
            ("PUT", "/objects/{oid}", self.upload),
            ("*", f"/datasets/{name}/resolve/{{revision}}/{{path:.+}}", self.download),
        ]:
            self.app.router.add_route(method, path, handler)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def environment(self, home):
        """The stand-in speaks LFS, not Xet."""
        switches = {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1", "NO_PROXY": "127.0.0.1"}
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, "HF_HOME": str(home), **switches}

    def files(self, revision="main"):
        return self.commits[self._commit_of(revision)]

    def add_commit(self, files):
        self.head = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[self.head] = files

    def _commit_of(self, revision):
        return self.head if revision == "main" else self.tags.get(revision, revision)

    @web.middleware
    async def _guard(self, request, handler):
        step = request.match_info.handler.__name__
        self.steps[step] += 1
        if (scripted := self.script(step)) is not None:
            return scripted
        if request.method == "POST" and request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return refusal(401)
        if self.head is None and step != "create":
            return refusal(404, "RepoNotFound")
        return await handler(request)

    async def create(self, request):
        if self.head:
            return refusal(409)
        self.private = (await request.json()).get("visibility") == "private"
        self.add_commit({".gitattributes": b"*.parquet filter=lfs\n"})
        return web.json_response({"url": f"{self.url}/datasets/{self.name}"})

    async def validate(self, request):
        return web.json_response({})

    async def info(self, request):
        commit = self._commit_of(request.match_info.get("revision", "main"))
        siblings = [{"rfilename": path} for path in self.commits[commit]]
        return web.json_response({"id": self.name, "sha": commit, "private": self.private, "siblings": siblings})

    async def references(self, request):
        def listed(kind, named):
            return [{"name": name, "ref": f"refs/{kind}/{name}", "targetCommit": to} for name, to in named.items()]

        branches = listed("heads", {"main": self.head})
        annotated = {name: hashlib.sha1(name.encode()).hexdigest() for name in self.tags}  # objects of their own
        return web.json_response({"branches": branches, "converts": [], "tags": listed("tags", annotated)})

    async def tree(self, request):
        return web.json_response([
            {"type": "file", "path": path, "size": len(content), "oid": object_id("", content)}
            | ({"lfs": {"oid": sha256(content), "size": len(content), "pointerSize": 130}} if is_large(path) else {})
            for path, content in self.files(request.match_info["revision"]).items()
        ])  # fmt: skip

    async def preupload(self, request):
        present = {path: object_id(path, content) for path, content in self.files().items()}
        files = [
            {"path": path, "uploadMode": "lfs" if is_large(path) else "regular", "shouldIgnore": False}
            | {"oid": present.get(path)}
            for path in (each["path"] for each in (await request.json())["files"])
        ]
        return web.json_response({"files": files})

    async def batch(self, request):
        objects = (await request.json())["objects"]
        for each in objects:
            if each["oid"] not in self.objects:
                each["actions"] = {"upload": {"href": f"{self.url}/objects/{each['oid']}"}}
        return web.json_response({"objects": objects, "transfer": "basic"})

    async def upload(self, request):
        self.objects[request.match_info["oid"]] = await request.read()
        self.uploads[request.match_info["oid"]] += 1
        return web.Response()

    async def commit(self, request):
        files = dict(self.files())
        for line in map(json.loads, (await request.text()).splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", self.head) != self.head:
                return refusal(412)
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.objects[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        self.add_commit(files)
        address = f"{self.url}/datasets/{self.name}/commit/{self.head}"
        return web.json_response({"commitUrl": address, "commitOid": self.head})

    async def tag(self, request):
        name = (await request.json())["tag"]
        if name in self.tags:
            return refusal(409)
        self.tags[name] = request.match_info["revision"]
        return web.json_response({})

    async def download(self, request):
        commit, path = self._commit_of(request.match_info["revision"]), request.match_info["path"]
        if commit not in self.commits:
            return refusal(404, "RevisionNotFound")
        if path not in self.commits[commit]:
            return refusal(404, "EntryNotFound")
        content = self.commits[commit][path]
        return web.Response(body=content, headers={"X-Repo-Commit": commit, "ETag": object_id(path, content)})
