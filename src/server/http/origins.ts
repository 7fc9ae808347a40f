/** All values go in one Vary header, because nginx 1.22 reads only the last of several. */
const VARY = 'accept, authorization';
const ANY = ['access-control-allow-origin', '*', 'vary', VARY];
const NONE = ['vary', `origin, ${VARY}`];

/** The CORS policy. An empty list allows any origin: there are no cookies, so a page has only its own token. */
export class Origins {
  constructor(private readonly allowed: string[]) {}

  /** A client that is not a browser sends no origin, and is always let in. */
  allows(origin: string | undefined): boolean {
    return origin === undefined || this.allowed.length === 0 || this.allowed.includes(origin);
  }

  headersFor(origin: string | undefined): string[] {
    if (this.allowed.length === 0) return ANY;
    return origin && this.allows(origin) ? ['access-control-allow-origin', origin, ...NONE] : NONE;
  }
}
