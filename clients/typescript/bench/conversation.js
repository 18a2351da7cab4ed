import { randomInt, randomUUID } from "node:crypto";

import { createEvent } from "@google/adk";

export const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const VOCABULARY = many(2000, () => String.fromCharCode(...many(randomInt(2, 10), () => randomInt(97, 123))));

export const prose = (words) => many(words, () => VOCABULARY[randomInt(VOCABULARY.length)]).join(" ");

// ADK's database store orders events by time alone.
let clock = Date.now();

/** Turns of a question, a tool call, its result and an answer, as `ctxstore bench` makes them. */
export function conversation(events) {
  return many(events / 4, () => {
    const [invocationId, id] = [randomUUID(), randomUUID()];
    const hotels = many(12, () => ({ name: prose(2), price: randomInt(60, 400) }));
    return [
      ["user", "user", { text: prose(25) }, {}],
      ["agent", "model", { functionCall: { id, name: "search", args: { query: prose(6) } } }, {}],
      ["agent", "user", { functionResponse: { id, name: "search", response: { hotels } } }, { hotel_count: 12 }],
      ["agent", "model", { text: prose(120) }, { "user:last": prose(3) }],
    ].map(([author, role, part, stateDelta]) =>
      createEvent({
        invocationId,
        author,
        timestamp: ++clock,
        content: { role, parts: [part] },
        actions: { stateDelta },
      }),
    );
  }).flat();
}
