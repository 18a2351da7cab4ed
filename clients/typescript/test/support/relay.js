import { once } from "node:events";
import http2 from "node:http2";

/**
 * Stands between a client and the server, notes each call, and breaks those that it is told to.
 *
 * `faults` is a queue: "lose" drops the connection once the server has answered, and "hang" never answers.
 */
export async function relay(t, server) {
  const upstream = http2.connect(`http://${server.address}`);
  const self = { calls: [], faults: [], replyBytes: 0 };
  const sessions = new Set();
  const listener = http2.createServer().on("session", (session) => sessions.add(session));
  listener.on("stream", (stream, headers) => {
    self.calls.push({ ...headers, method: headers[":path"].split("/").at(-1) });
    stream.on("error", () => {});
    const fault = self.faults.shift();
    if (fault === "hang") {
      return;
    }
    const forwarded = upstream.request(headers).on("error", () => {});
    stream.pipe(forwarded);
    forwarded.on("response", (response) => {
      if (fault === "lose") {
        return stream.session.destroy();
      }
      const endStream = "grpc-status" in response;
      stream.respond(response, { endStream, waitForTrailers: !endStream });
      if (!endStream) {
        forwarded.on("trailers", (trailers) => stream.once("wantTrailers", () => stream.sendTrailers(trailers)));
        forwarded.on("data", (data) => (self.replyBytes += data.length)).pipe(stream);
      }
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    [upstream, ...sessions].forEach((session) => session.destroy());
    listener.close();
  });
  self.uri = `ctxstore://127.0.0.1:${listener.address().port}`;
  self.methods = () => self.calls.map((call) => call.method);
  return self;
}
