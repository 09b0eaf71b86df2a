/** Returns a function that runs `work` in a microtask: once, however often it is called until then. */
export function coalesce(work: () => void): () => void {
  let queued = false;
  return () => {
    if (queued) return;
    queued = true;
    queueMicrotask(() => {
      queued = false;
      work();
    });
  };
}
