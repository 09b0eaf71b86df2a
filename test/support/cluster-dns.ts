// The DNS server that /etc/resolv.conf names inside a private network namespace.
import { serveDns as serveLookups } from '../../src/sandbox/sockets/dns.ts';
import { NODE_IP } from './sandbox.ts';

type FindService = (namespace: string, service: string) => string | undefined;

/** Only a Service's full name resolves, so a client walks its search path as in a real cluster. */
export function serveDns(find: FindService, onQuery?: () => void): void {
  const lookup = (name: string) => {
    onQuery?.();
    const [service = '', namespace = '', ...domain] = name.split('.');
    return domain.join('.') === 'svc.cluster.local' ? find(namespace, service) : undefined;
  };
  // A failure to listen is left to end the run.
  void serveLookups(lookup, NODE_IP, 53);
}
