import subprocess

import pytest
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from tests.broker import Broker, Deployment
from tests.support import STREAMNB, Daemon, free_port, program, synthetic


@pytest.mark.broker
def test_scram_over_tls_and_a_wrong_password(tmp_path):
    key, certificate, secure = tmp_path / "key.pem", tmp_path / "ca.pem", f"127.0.0.1:{free_port()}"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=broker"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl", "openssl"), *request, "-keyout", key, "-out", certificate], check=True)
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
