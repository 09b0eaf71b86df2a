// The user container. It holds each request as long as asked, then says who it is and who sent it.
import { createServer } from 'node:http';

createServer(({ headers }, response) => {
  const answer = { revision: process.env.K_REVISION, proxy: headers['k-proxy-request'] };
  setTimeout(() => response.end(JSON.stringify(answer)), Number(headers['hold-ms'] ?? 0));
}).listen(Number(process.env.PORT), '127.0.0.1');
