import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints, for each argument, a ticket with that text as Kafka Connect's JSON converter writes it. */
public class Convert {
    public static void main(String[] texts) {
        Schema schema = SchemaBuilder.struct().name("ticket").field("id", Schema.INT64_SCHEMA)
            .field("text", Schema.STRING_SCHEMA).field("label", Schema.OPTIONAL_STRING_SCHEMA).build();
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "true"), false);
        for (int id = 0; id < texts.length; id++) {
            Struct ticket = new Struct(schema).put("id", (long) id).put("text", texts[id]);
            ticket.put("label", id == 0 ? "parcels" : null);
            System.out.println(new String(converter.fromConnectData("tickets", schema, ticket)));
        }
    }
}
