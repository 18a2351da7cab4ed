/** The milliseconds that each of the `count` operations in `work` took: by the clock, and of this process's CPU. */
export async function timed(work, count = 1) {
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  await work();
  const [wall, { user, system }] = [performance.now() - start, process.cpuUsage(cpu)];
  return { wall: wall / count, cpu: (user + system) / 1000 / count };
}

/** The medians of some cases. They take turns, so that a drifting machine hits all alike, after an uncounted round. */
export async function medians(cases, rounds) {
  const samples = cases.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, run] of cases.entries()) {
      samples[index].push(await run());
    }
  }
  const median = (all, field) => all.map((sample) => sample[field]).sort((a, b) => a - b)[all.length >> 1];
  return samples.map(([, ...all]) => ({ wall: median(all, "wall"), cpu: median(all, "cpu") }));
}

/** Prints a row of a Markdown table. */
export function row(...cells) {
  const show = (cell) => (typeof cell === "number" ? Number(cell.toPrecision(3)) : cell);
  console.log(`| ${cells.map(show).join(" | ")} |`);
}

export function heading(...cells) {
  row(...cells);
  row(...cells.map(() => "---"));
}
