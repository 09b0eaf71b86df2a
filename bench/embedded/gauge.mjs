// Loaded into the controller's process ahead of the bundle. Each message asks for one reading.
import { monitorEventLoopDelay } from 'node:perf_hooks';

// Each sample wakes the process, so a finer one would show up as CPU.
const RESOLUTION_MS = 20;
const delay = monitorEventLoopDelay({ resolution: RESOLUTION_MS });
delay.enable();
const lateMs = (nanoseconds) => Math.max(0, nanoseconds / 1e6 - RESOLUTION_MS);

process.on('message', ({ collect }) => {
  // The second collection frees what the first one's finalizers let go.
  for (let i = 0; collect && i < 2; i++) globalThis.gc();
  const { user, system } = process.cpuUsage();
  const { rss, heapUsed } = process.memoryUsage();
  process.send({
    atMs: performance.now(),
    cpuMs: (user + system) / 1000,
    rss,
    heapUsed,
    delayP99Ms: lateMs(delay.percentile(99)),
  });
  delay.reset();
});
// However the benchmark ends, this process goes with it.
process.on('disconnect', () => process.exit(1));
