import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const PREFIX = randomUUID().slice(0, 8);
let made = 0;

/** The id that a proxy gave the request, so that both logs agree, or else a new one. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:-]{1,64}$/.test(given) ? given : `${PREFIX}-${++made}`;
}
