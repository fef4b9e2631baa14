import com.google.gson.Gson;
import io.github.kedid.kedi.v1.Constraints;
import io.github.kedid.kedi.v1.Field;
import io.github.kedid.kedi.v1.InvokeRequest;
import io.github.kedid.kedi.v1.InvokeResponse;
import io.github.kedid.kedi.v1.Program;
import io.github.kedid.kedi.v1.Query;
import io.github.kedid.kedi.v1.RunServiceGrpc;
import io.github.kedid.kedi.v1.Start;
import io.github.kedid.kedi.v1.Type;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Sorts a support ticket, with no library of kedid's but the stubs generated from its API. */
public final class Main {
  enum Team { billing, shipping, product }

  record Triage(Team team, boolean urgent, String summary) {}

  private static final Gson JSON = new Gson();

  private static final Program PROGRAM = Program.newBuilder()
      .addTypes(Type.newBuilder()
          .setName("Triage")
          .addFields(Field.newBuilder().setName("team").setType("Literal['billing', 'shipping', 'product']"))
          .addFields(Field.newBuilder().setName("urgent").setType("bool"))
          .addFields(Field.newBuilder().setName("summary").setConstraints(Constraints.newBuilder().setMaxLength(200))))
      .addQueries(Query.newBuilder()
          .setName("triage")
          .addParameters(Field.newBuilder().setName("ticket"))
          .setReturns("Triage")
          .setSource("""
              >> A customer wrote: <ticket>
              The ticket is filed as [filing: Triage].
              = `filing`
              """))
      .build();

  static Triage triage(ManagedChannel channel, String ticket) {
    // Values travel as JSON text.
    Start.Builder start = Start.newBuilder().setProgram(PROGRAM).setQuery("triage").setArguments(JSON.toJson(Map.of("ticket", ticket)));
    InvokeResponse response = RunServiceGrpc.newBlockingStub(channel)
        .withDeadlineAfter(2, TimeUnit.MINUTES)
        .invoke(InvokeRequest.newBuilder().setStart(start).build());
    return JSON.fromJson(response.getValue(), Triage.class);
  }

  public static void main(String[] args) {
    String server = System.getenv().getOrDefault("KEDI_SERVER", "127.0.0.1:7450");
    ManagedChannel channel = Grpc.newChannelBuilder(server, InsecureChannelCredentials.create())
        .maxInboundMessageSize(16 << 20)
        .build();
    try {
      System.out.println(triage(channel, String.join(" ", args)));
    } catch (StatusRuntimeException e) {
      System.err.println(e.getMessage());
      System.exit(1);
    } finally {
      channel.shutdownNow();
    }
  }
}
