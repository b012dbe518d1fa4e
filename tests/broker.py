"""A real Apache Kafka, and one deployment's topics on it."""

import json
import subprocess
import uuid
from collections import Counter
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.errors import RetriableError
from kafka.structs import OffsetAndMetadata

from tests.support import ROOT, Daemon, eventually, free_port, listening, program

TOPICS = ("input", "predictions", "dead_letters", "journal", "snapshots")
# The default model's counts depend on the order of the lessons. This one's can be checked against an independent count.
PLAIN_SHADOW = 'models.plain = {kind = "multinomial", shadows = "text", clusters = 0}'


class Broker:
    def __init__(self, folder, extra=lambda port: ""):
        program("java", "default-jre-headless")
        program("mvn", "maven")
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        (folder / "extra.properties").write_text("group.min.session.timeout.ms=1000\n" + extra(self.port))
        self.start()

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [ROOT / "deploy/kafka/start-broker", str(self.port), self.folder]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        eventually(lambda: listening(self.port) or self.process.poll() is not None, 300)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address))

    def ask(self, question):
        """Until the answer is true. A broker listens before it has loaded all, and the admin client tries only once."""

        def answer():
            with suppress(RetriableError), self.admin() as admin:
                return question(admin)

        return eventually(answer)


class OldBroker(Broker):
    """Someone else's cluster: Kafka 2.8 on ZooKeeper, with ACLs, and a policy for new topics."""

    def __init__(self, folder):
        self.folder, self.port, keeper = folder, free_port(), free_port()
        self.address, source = f"127.0.0.1:{self.port}", ROOT / "tests/transports/kafka/old"
        fetch = ["-q", "-B", "-f", source / "pom.xml", "dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        subprocess.run([program("mvn", "maven"), *fetch], check=True)
        build = ["-cp", f"{folder}/*", "-d", folder, source / "ManagedPolicy.java"]
        subprocess.run([program("javac", "default-jdk-headless"), *build], check=True)
        (folder / "zoo.cfg").write_text(f"dataDir={folder}/zoo\nclientPort={keeper}\nclientPortAddress=127.0.0.1\n")
        (folder / "server.properties").write_text(f"""zookeeper.connect=127.0.0.1:{keeper}
listeners=PLAINTEXT://{self.address}\nlog.dirs={folder}/data\nauto.create.topics.enable=false
offsets.topic.replication.factor=1\noffsets.topic.num.partitions=1\ntransaction.state.log.replication.factor=1
transaction.state.log.min.isr=1\ntransaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
group.initial.rebalance.delay.ms=0\ngroup.min.session.timeout.ms=1000
authorizer.class.name=kafka.security.authorizer.AclAuthorizer\nallow.everyone.if.no.acl.found=true
create.topic.policy.class.name=ManagedPolicy\n""")
        self.java = ["java", "-Xmx1g", "-Dzookeeper.admin.enableServer=false", "-cp", f"{folder}/*:{folder}"]
        self.keeper = self._serve(keeper, "org.apache.zookeeper.server.ZooKeeperServerMain", folder / "zoo.cfg")
        self.process = self._serve(self.port, "kafka.Kafka", folder / "server.properties")
        self.ask(lambda admin: admin.list_topics() == [])

    def kill(self):
        super().kill()
        self.keeper.kill()
        self.keeper.wait()

    def deny(self, topic, operation):
        pattern = ResourcePattern(ResourceType.TOPIC, topic)
        rules = [(ACLOperation.ALL, ACLPermissionType.ALLOW), (operation, ACLPermissionType.DENY)]
        with self.admin() as admin:
            assert not admin.create_acls([ACL("User:*", "*", *rule, pattern) for rule in rules])["failed"]

    def limit_producers(self, bytes_a_second):
        """streamnb's, and not the tests' own."""
        change = ["--alter", "--add-config", f"producer_byte_rate={bytes_a_second}"]
        clients = ["--bootstrap-server", self.address, "--entity-type", "clients", "--entity-name", "streamnb"]
        subprocess.run([*self.java, "kafka.admin.ConfigCommand", *clients, *change], check=True, capture_output=True)

    def _serve(self, port, *command):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen([*self.java, *command], stdout=log, stderr=log)
        eventually(lambda: listening(port) or process.poll() is not None)
        assert process.poll() is None, (self.folder / "log").read_text()
        return process


class Deployment:
    def __init__(self, broker, folder, top="", has_labels=False, **kafka):
        self.broker, self.folder, self.name, self.replicas = broker, folder, uuid.uuid4().hex[:8], []
        self.topics = {topic: f"{self.name}.{topic}" for topic in TOPICS}
        settings = self.topics | {"group": self.name, "partitions": 4, "session_timeout": 3} | kafka
        self.inputs = ["input", "labels"] if has_labels else ["input"]
        if has_labels:
            self.topics["labels"] = f"{self.name}-labels"
            settings["input"] = [self.topics[topic] for topic in self.inputs]
        self.config = folder / f"{self.name}.toml"
        self.config.write_text(f"{top}\n[kafka]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))

    def replica(self, **options):
        state = self.folder / f"{self.name}-{len(self.replicas)}"
        self.replicas.append(Daemon(state, "--kafka", self.broker.address, "--config", self.config, **options))
        return self.replicas[-1]

    def running(self):
        return [replica for replica in self.replicas if replica.process.poll() is None]

    def close(self):
        for replica in self.running():
            replica.kill()

    def create(self, topic, partitions=1, configs=None):
        shape = {"num_partitions": partitions, "replication_factor": 1, "configs": configs or {}}
        with self.broker.admin() as admin:
            admin.create_topics({self.topics[topic]: shape}, wait_for_metadata=True)

    def delete(self, topic):
        with self.broker.admin() as admin:
            admin.delete_topics([self.topics[topic]])
            eventually(lambda: self.topics[topic] not in admin.list_topics())

    def send(self, messages):
        self.send_raw((json.dumps(m).encode(), m["id"].encode(), None) for m in messages)

    def send_labels(self, messages):
        """Without a key, so that they go to any partition."""
        labels = (json.dumps({"id": each["id"], "label": each["label"]}).encode() for each in messages)
        self.send_raw(((label, None, None) for label in labels), "labels")

    def send_raw(self, records, topic="input"):
        options = {"linger_ms": 20, "batch_size": 2**18, "max_request_size": 2**26}
        with closing(KafkaProducer(bootstrap_servers=self.broker.address, **options)) as producer:
            for future in [producer.send(self.topics[topic], *record) for record in records]:
                future.get(60)

    def consumer(self, topic, isolation="read_committed"):
        consumer = KafkaConsumer(bootstrap_servers=self.broker.address, isolation_level=isolation, fetch_max_wait_ms=50)
        consumer.assign(
            [TopicPartition(self.topics[topic], p) for p in consumer.partitions_for_topic(self.topics[topic])]
        )
        consumer.seek_to_beginning()
        return consumer

    def records(self, topic):
        """All that are committed. A transaction ends on one partition after another, so open ones are waited for."""
        with closing(self.consumer(topic, "read_uncommitted")) as consumer:
            ends = consumer.end_offsets(list(consumer.assignment()))
        with closing(self.consumer(topic)) as consumer:
            eventually(lambda: all(end >= ends[each] for each, end in consumer.end_offsets(list(ends)).items()))
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for run in consumer.poll(100, 5000).values():
                    yield from run

    def read(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def offsets(self, topic, which):
        with closing(self.consumer(topic)) as consumer:
            return sum(getattr(consumer, f"{which}_offsets")(list(consumer.assignment())).values())

    def consumed(self):
        groups = self.broker.ask(lambda admin: admin.list_group_offsets(self.name))
        return sum(offset.offset for offset in groups[self.name].values())

    def reset_offsets(self):
        """To the start, as kafka-consumer-groups.sh does. The group must have no members."""

        def reset(admin):
            offsets = dict.fromkeys(admin.list_group_offsets(self.name)[self.name], OffsetAndMetadata(0, "", -1))
            return not any(error.errno for error in admin.alter_group_offsets(self.name, offsets).values())

        self.broker.ask(reset)

    def drained(self, seconds=120):
        end = sum(self.offsets(topic, "end") for topic in self.inputs)
        eventually(lambda: self.consumed() >= end, seconds)

    def agreed(self, model="text"):
        """The model, once every running replica has it at the same position."""

        def same():
            states = [replica.ready().model(model) for replica in self.running()]
            return len({state["position"] for state in states}) == 1 and states

        states = eventually(same)
        assert len({state["digest"] for state in states}) == 1
        return states[0]

    def verify(self, messages, seconds=120):
        """Exactly one prediction each, the counts of the input, and one digest."""
        self.drained(seconds)
        wanted = Counter(message["label"] for message in messages if message.get("label"))
        eventually(lambda: sum(self.agreed()["classes"].values()) >= wanted.total())
        assert self.agreed()["classes"] == wanted
        predicted = eventually(lambda: len(found := self.read("predictions")) >= len(messages) and found, seconds)
        assert Counter(prediction["id"] for prediction in predicted) == Counter(message["id"] for message in messages)
