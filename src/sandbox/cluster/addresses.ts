/** The nth address that the cluster hands out. */
export interface Addresses {
  service(n: number): string;
  pod(n: number): string;
}

const within = (first: number, second: number) => (n: number) => {
  // 250 hosts to a block, so that none ends in 0 or 255.
  const block = Math.floor(n / 250);
  return `${first}.${second + (block >> 8)}.${block & 255}.${(n % 250) + 1}`;
};

/** For a cluster without sockets. */
export const CLUSTER_ADDRESSES: Addresses = { service: within(10, 32), pod: within(10, 128) };

/** For Linux, where all of 127.0.0.0/8 is loopback. */
export const LOOPBACK_RANGE: Addresses = { service: within(127, 32), pod: within(127, 128) };

/** macOS has only this loopback address. One is enough behind a sidecar, which routes by Host. */
export const LOOPBACK = '127.0.0.1';
export const LOOPBACK_ONLY: Addresses = { service: () => LOOPBACK, pod: () => LOOPBACK };
