// The user container. It holds each request for a second, then says who it is and who sent it.
import { createServer } from 'node:http';

const HOLD_MS = 1000;

createServer(({ headers }, response) => {
  const answer = { revision: process.env.K_REVISION, proxy: headers['k-proxy-request'] };
  setTimeout(() => response.end(JSON.stringify(answer)), HOLD_MS);
}).listen(Number(process.env.PORT), '127.0.0.1');
