import { get } from 'node:http';
import type { IncomingMessage } from 'node:http';
import { get as getOverTls } from 'node:https';

/** One request on a new connection. Status 0 means no answer, and the body then says why. */
export async function httpGet(url: string, headers: Record<string, string>, limitMs: number) {
  try {
    const options = { headers, agent: false, signal: AbortSignal.timeout(limitMs) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      // Like a kubelet's probe, this checks no certificate.
      const request = url.startsWith('https:')
        ? getOverTls(url, { ...options, rejectUnauthorized: false }, resolve)
        : get(url, options, resolve);
      request.on('error', reject);
    });
    const body = Buffer.concat(await response.toArray()).toString();
    return { status: response.statusCode ?? 0, body };
  } catch (error) {
    return { status: 0, body: String(error) };
  }
}
