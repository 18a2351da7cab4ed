import com.google.protobuf.UnknownFieldSet;
import ctxstore.artifact.v1.*;
import ctxstore.common.v1.*;
import ctxstore.memory.v1.*;
import ctxstore.session.v1.*;
import io.grpc.Channel;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Holds a conversation with the store at the given address, through stubs that come from proto/ alone. */
public final class Conversation {
  private static final String APP = "travel";
  private static final String USER = "ada";
  private static final String SESSION = "kyoto";
  private static final String WISH = "Find me a hotel in Kyoto. I always want a quiet room.";
  private static final String ANSWER = "The Hiiragi inn is 180 a night.";

  private final SessionServiceGrpc.SessionServiceBlockingStub sessions;
  private final MemoryServiceGrpc.MemoryServiceBlockingStub memories;
  private final ArtifactServiceGrpc.ArtifactServiceBlockingStub artifacts;
  private static int passed;

  private Conversation(Channel channel) {
    sessions = SessionServiceGrpc.newBlockingStub(channel).withDeadlineAfter(2, TimeUnit.MINUTES);
    memories = MemoryServiceGrpc.newBlockingStub(channel).withDeadlineAfter(2, TimeUnit.MINUTES);
    artifacts = ArtifactServiceGrpc.newBlockingStub(channel).withDeadlineAfter(2, TimeUnit.MINUTES);
  }

  public static void main(String[] args) throws Exception {
    ManagedChannel channel = ManagedChannelBuilder.forTarget(args[0]).usePlaintext().build();
    try {
      Conversation conversation = new Conversation(channel);
      conversation.talk();
      conversation.remember();
      conversation.keepFile();
      conversation.rewind();
    } finally {
      channel.shutdownNow();
    }
    System.out.println(passed + " passed, 0 failed");
  }

  private void talk() throws Exception {
    var create = CreateSessionRequest.newBuilder().setApp(APP).setUser(USER);
    String first = sessions.createSession(create.setSession(SESSION).build()).getRevision();
    Value found = Value.newBuilder().setJson("{\"name\":\"Hiiragi\",\"price\":180.0}").build();
    Value city = Value.newBuilder().setJson("{\"city\":\"Kyoto\"}").build();
    var call = ToolCall.newBuilder().setId("c1").setName("search").setArguments(city);
    var result = ToolResult.newBuilder().setId("c1").setName("search").setResult(found);
    Value budget = Value.newBuilder().setInteger(Long.MAX_VALUE).build();
    Value currency = Value.newBuilder().setText("EUR").build();
    List<Event.Builder> turn =
        List.of(
            event("one", "user", "user", text(WISH)),
            event("one", "planner", "model", Part.newBuilder().setToolCall(call)),
            event("one", "planner", "user", Part.newBuilder().setToolResult(result)),
            event("one", "planner", "model", text(ANSWER))
                .putAllStateDelta(Map.of("budget", budget, "user:currency", currency, "temp:found", found)));
    String revision = first;
    for (Event.Builder event : turn) {
      revision = append(event, revision);
    }

    GetWindowResponse window = window();
    expect(
        "the window has the turn",
        turn.stream().map(Event.Builder::getPartsList).toList(),
        window.getEventsList().stream().map(Event::getPartsList).toList());
    expect(
        "state is exact, and has no temp: key",
        Map.of("budget", budget, "user:currency", currency),
        window.getSession().getState().getValuesMap());
    expect(
        "a new session has the user's state",
        Map.of("user:currency", currency),
        sessions.createSession(create.setSession("osaka").build()).getState().getValuesMap());

    try {
      append(event("two", "user", "user", text("Too late.")), first);
      throw new AssertionError("a stale writer was let through");
    } catch (StatusRuntimeException error) {
      // Debian's copy of Google's common messages predates ErrorInfo, whose first field is the reason.
      var info = UnknownFieldSet.parseFrom(StatusProto.fromThrowable(error).getDetails(0).getValue());
      String reason = info.getField(1).getLengthDelimitedList().get(0).toStringUtf8();
      expect(
          "a stale writer is told why",
          List.of(Status.Code.ABORTED, "STALE_REVISION"),
          List.of(error.getStatus().getCode(), reason));
    }
  }

  private void remember() {
    memories.ingestSession(IngestSessionRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION).build());
    var search = SearchMemoriesRequest.newBuilder().setApp(APP).setUser(USER).setQuery("quiet rooms");
    expect("memory has the wish", WISH, memories.searchMemories(search.build()).getHits(0).getMemory().getText());
    expect("another user finds nothing", 0, memories.searchMemories(search.setUser("bob").build()).getHitsCount());
  }

  private void keepFile() {
    var save = SaveArtifactRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION).setName("hotels.csv");
    artifacts.saveArtifact(save.setText("Hiiragi,180").build());
    artifacts.saveArtifact(save.setText("Hiiragi,150").build());
    var load = LoadArtifactRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION).setName("hotels.csv");
    expect("the latest version is the default", "Hiiragi,150", artifacts.loadArtifact(load.build()).getText());
    expect("version 0 can be asked for", "Hiiragi,180", artifacts.loadArtifact(load.setVersion(0).build()).getText());
  }

  private void rewind() {
    var watch = WatchSessionRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION).setAfterSequence(4);
    var replies = sessions.watchSession(watch.build());
    append(event("two", "user", "user", text("Make it Nara.")), "");
    WatchSessionResponse reply;
    do {
      reply = replies.next();
    } while (reply.getEventsCount() == 0);
    expect("a watcher gets the next event", "Make it Nara.", reply.getEvents(0).getParts(0).getText());

    var rewind = RewindSessionRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION);
    sessions.rewindSession(rewind.setBeforeInvocation("two").build());
    List<Event> left = window().getEventsList();
    expect("a rewind undoes the turn", ANSWER, left.get(left.size() - 1).getParts(0).getText());
  }

  private String append(Event.Builder event, String revision) {
    var request = AppendEventRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION);
    return sessions.appendEvent(request.setEvent(event).setExpectedRevision(revision).build()).getRevision();
  }

  private GetWindowResponse window() {
    return sessions.getWindow(GetWindowRequest.newBuilder().setApp(APP).setUser(USER).setSession(SESSION).build());
  }

  private static Event.Builder event(String invocation, String author, String role, Part.Builder part) {
    return Event.newBuilder().setInvocation(invocation).setAuthor(author).setRole(role).addParts(part);
  }

  private static Part.Builder text(String text) {
    return Part.newBuilder().setText(text);
  }

  private static void expect(String promise, Object expected, Object actual) {
    if (!expected.equals(actual)) {
      throw new AssertionError(promise + ": expected " + expected + ", got " + actual);
    }
    System.out.println("ok: " + promise);
    passed++;
  }
}
