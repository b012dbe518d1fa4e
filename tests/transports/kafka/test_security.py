import base64
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.broker import Broker, Deployment
from tests.support import STREAMNB, Daemon, eventually, free_port, self_signed, synthetic


@pytest.mark.broker
def test_scram_over_tls_and_a_wrong_password(tmp_path):
    (certificate, key), secure = self_signed(tmp_path), f"127.0.0.1:{free_port()}"
    (tmp_path / "store.pem").write_text(key.read_text() + certificate.read_text())

    def listeners(port):
        addresses = f"CLIENT://127.0.0.1:{port},CONTROLLER://@CONTROLLER@,SECURE://{secure}"
        return f"""listeners={addresses}\nadvertised.listeners={addresses}
listener.security.protocol.map=CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
sasl.enabled.mechanisms=SCRAM-SHA-512\nssl.keystore.type=PEM\nssl.keystore.location={tmp_path}/store.pem
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
"""

    broker = Broker(tmp_path, listeners)
    deployment = Deployment(broker, tmp_path, security_protocol="SASL_SSL", username="ann", ca_file=str(certificate))
    try:
        with broker.admin() as admin:
            admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion("ann", ScramMechanism.SCRAM_SHA_512, "right-secret")]
            )
        flags = ["--kafka", secure, "--config", deployment.config]
        replica = Daemon(tmp_path / "state", *flags, env={"STREAMNB_KAFKA__PASSWORD": "right-secret"})
        deployment.replicas.append(replica)
        replica.ready()
        deployment.send(messages := list(synthetic(100)))
        deployment.verify(messages)
        assert "secret" not in replica.log.read_text()

        environment = replica.env | {"STREAMNB_KAFKA__PASSWORD": "wrong-secret"}
        command = [*STREAMNB, "run", "--state", tmp_path / "other", *flags]
        wrong = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        assert (wrong.returncode, wrong.stderr.count("\n")) == (2, 1)
        assert "Authentication" in wrong.stderr and "secret" not in wrong.stderr
    finally:
        deployment.close()
        broker.kill()


class TokenEndpoint(BaseHTTPRequestHandler):
    """OAuth's client credentials, for unsigned tokens, which a broker takes by default."""

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        is_right = self.headers["Authorization"] == f"Basic {base64.b64encode(b'ann:right-secret').decode()}"
        claims = {"sub": "ann", "iat": time.time() - 5, "exp": time.time() + 600}
        parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
        token = "".join(f"{part.decode().rstrip('=')}." for part in parts)
        self.send_response(200 if is_right and b"grant_type=client_credentials" in form else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token, "expires_in": 600} if is_right else {}).encode())


def grant_the_least(deployment):
    """What docs/kafka.md lists."""
    both = ("READ", "WRITE", "DELETE")
    topics = {"input": ["READ"], "labels": ["READ"], "predictions": ["WRITE"], "dead_letters": ["WRITE"]}
    grants = [
        (ResourcePattern(ResourceType.TOPIC, deployment.topics[topic]), operation)
        for topic, operations in (topics | {"journal": both, "snapshots": both}).items()
        for operation in operations
    ]
    transactions = ResourcePattern(ResourceType.TRANSACTIONAL_ID, deployment.name, ACLResourcePatternType.PREFIXED)
    grants += [(ResourcePattern(ResourceType.GROUP, deployment.name), "READ"), (transactions, "WRITE")]
    rules = [ACL("User:ann", "*", ACLOperation[name], ACLPermissionType.ALLOW, pattern) for pattern, name in grants]
    with deployment.broker.admin() as admin:
        assert not admin.create_acls(rules)["failed"]


@pytest.mark.broker
def test_oauth_with_the_least_permissions_on_topics_that_someone_else_made(tmp_path):
    secure, endpoint = f"127.0.0.1:{free_port()}", ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint)
    threading.Thread(target=endpoint.serve_forever, daemon=True).start()

    def listeners(port):
        addresses = f"CLIENT://127.0.0.1:{port},CONTROLLER://@CONTROLLER@,SECURE://{secure}"
        module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
        return f"""listeners={addresses}\nadvertised.listeners={addresses}
listener.security.protocol.map=CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_PLAINTEXT
sasl.enabled.mechanisms=OAUTHBEARER\nsuper.users=User:ANONYMOUS
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
listener.name.secure.oauthbearer.sasl.jaas.config={module} required unsecuredLoginStringClaim_sub="broker";
"""

    broker = Broker(tmp_path, listeners)
    login = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "OAUTHBEARER", "username": "ann"}
    login["token_url"] = f"http://127.0.0.1:{endpoint.server_port}/token"
    login["sasl_extensions.logicalCluster"] = "lkc-1"
    deployment = Deployment(broker, tmp_path, has_labels=True, snapshot_entries=20, start="end", **login)
    try:
        for topic in deployment.topics:
            deployment.create(topic, configs={"retention.ms": "-1"})
        grant_the_least(deployment)
        flags = ["--kafka", secure, "--config", deployment.config]
        replica = Daemon(tmp_path / "state", *flags, env={"STREAMNB_KAFKA__PASSWORD": "right-secret"})
        deployment.replicas.append(replica)
        replica.ready()
        deployment.send(messages := list(synthetic(100)))
        deployment.send_raw([(b"not JSON", None, None)], "labels")
        deployment.verify(messages)
        eventually(lambda: deployment.read("dead_letters") and deployment.offsets("snapshots", "end"))
        assert "secret" not in replica.log.read_text()
    finally:
        deployment.close()
        broker.kill()
        endpoint.shutdown()
