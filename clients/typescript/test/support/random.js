/** A seeded linear congruential generator. */
export class Random {
  constructor(seed) {
    this.state = Math.imul(seed, 0x9e3779b1) >>> 0;
  }

  /** From 0 to `n` - 1. */
  below(n) {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * n);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  many(count, make) {
    return Array.from({ length: count }, make);
  }
}
