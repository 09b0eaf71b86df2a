/** A ready pod's weight in the traffic, by its place among `count` pods, oldest first. */
export type Share = (index: number, count: number) => number;

export const EVEN: Share = () => 1;

/** The oldest pod gets that fraction of the traffic, as with sticky connections. All share the rest. */
export const hotPod =
  (fraction: number): Share =>
  (index, count) =>
    (index === 0 ? fraction : 0) + (1 - fraction) / count;

/** Zipf's law: with an exponent of 1, the nth pod gets an nth of what the oldest gets. */
export const heavyTail =
  (exponent = 1): Share =>
  (index) =>
    (index + 1) ** -exponent;
