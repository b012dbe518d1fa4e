import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics as a managed cluster does. */
public class ManagedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        if (Long.parseLong(topic.configs().getOrDefault("max.message.bytes", "0")) > 8388608) {
            throw new PolicyViolationException("max.message.bytes must be at most 8388608");
        }
        if (topic.topic().startsWith("reserved")) {
            throw new PolicyViolationException("ask the platform team for this name");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
