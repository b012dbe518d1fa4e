"""A real schema registry, Apicurio, and a gate before it with TLS and a password."""

import base64
import io
import json
import ssl
import subprocess
import tarfile
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import httpx

from tests.support import eventually, free_port, program

ARTIFACT = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


class Registry:
    def __init__(self, folder):
        fetch = ["-q", "-B", "dependency:copy", f"-Dartifact={ARTIFACT}", f"-DoutputDirectory={folder}"]
        subprocess.run([program("mvn", "maven"), *fetch], check=True, cwd=folder)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        port, jar = free_port(), next(folder.rglob("*runner.jar"))
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        options = [
            "-Xmx300m",
            "-XX:TieredStopAtLevel=1",
            "-Dquarkus.http.host=127.0.0.1",
            f"-Dquarkus.http.port={port}",
        ]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(["java", *options, "-jar", jar], stdout=log, stderr=log, cwd=folder)
        eventually(self._answers, 180)

    def writer(self, schema):
        """Registers it, and gives a function from a value to its frame."""
        id = self.http.post(f"/subjects/{uuid.uuid4().hex}/versions", json={"schema": json.dumps(schema)}).json()["id"]
        parsed = fastavro.parse_schema(schema)

        def framed(value):
            fastavro.schemaless_writer(data := io.BytesIO(), parsed, value)
            return b"\0" + id.to_bytes(4) + data.getvalue()

        return framed

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/subjects").status_code == 200


class Gate(ThreadingHTTPServer):
    """Passes requests on while it `is_open`, and lists them."""

    def __init__(self, registry, certificate, key, login):
        super().__init__(("127.0.0.1", 0), _Passage)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.registry, self.authorization = registry, f"Basic {base64.b64encode(login.encode()).decode()}"
        self.url, self.is_open, self.passed = f"https://127.0.0.1:{self.server_port}", True, []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Passage(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.server.is_open:
            return
        if self.headers["Authorization"] != self.server.authorization:
            self.send_error(401)
            return
        self.server.passed.append(self.path)
        reply = self.server.registry.http.get(self.path)
        self.send_response(reply.status_code)
        self.end_headers()
        self.wfile.write(reply.content)


def record(name, **fields):
    """An Avro schema."""
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}
