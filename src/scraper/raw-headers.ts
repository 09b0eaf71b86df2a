/**
 * Call once an answer's headers have been read. undici made their array at the end of the answer
 * before, so it is in the old generation by now, and each header is a view of the whole chunk that
 * was read. Left in the array, every chunk would be kept until a full collection, and bring it on.
 */
export function releaseHeaders(headers: Buffer[]): void {
  headers.length = 0;
}
